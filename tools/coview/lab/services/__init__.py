"""Real Redis and Kafka-protocol servers on loopback, for the cluster demo and for tests."""
