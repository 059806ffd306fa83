"""What the live calendar costs, each part beside its baseline. Kafka is the mock broker."""
