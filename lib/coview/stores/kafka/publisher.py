"""Sending messages, and waiting until the brokers have them."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias

from kafka import KafkaProducer
from kafka.errors import KafkaError

from coview.stores.kafka.connection import TIMEOUT, open_producer, reaching_kafka
from coview.stores.kafka.settings import KafkaSettings

# A key, a value and headers.
Message: TypeAlias = tuple[bytes | None, bytes, list[tuple[str, bytes]]]


class Publisher:
    """Connects when first used, so that a process can start while Kafka is down."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: KafkaProducer | None = None
        self._opening = threading.Lock()

    def publish(self, topic: str, messages: Iterable[Message]) -> None:
        """After UnavailableError some may have been sent, or may yet be."""
        producer = self._producer or self._open()
        with reaching_kafka():
            sent = [producer.send(topic, value, key, headers) for key, value, headers in messages]
            deadline = time.monotonic() + TIMEOUT
            for future in sent:
                future.get(max(deadline - time.monotonic(), 0))

    def close(self) -> None:
        if self._producer is not None:
            # Whoever sent a message has waited for it already.
            with suppress(KafkaError):
                self._producer.close(timeout=0)

    def _open(self) -> KafkaProducer:
        with self._opening:
            self._producer = self._producer or open_producer(self._settings)
        return self._producer
