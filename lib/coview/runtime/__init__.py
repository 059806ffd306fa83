"""What a running process needs: telemetry, Kafka and Redis connections, threads and signals."""
