"""Kafka: connections, and the topics that regions share."""
