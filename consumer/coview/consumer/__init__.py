"""The loops that carry Kafka's topics to the ledger and the strip log."""
