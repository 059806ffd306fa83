"""Sending messages, and waiting until the brokers have them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from kafka import KafkaProducer
from kafka.errors import KafkaError

from coview.core.errors import UnavailableError
from coview.runtime.kafka.connection import TIMEOUT, open_producer, reaching_kafka
from coview.runtime.kafka.settings import KafkaSettings
from coview.runtime.shared_call import SharedCall

# A key, a value and headers.
Message: TypeAlias = tuple[bytes | None, bytes, list[tuple[str, bytes]]]


class Publisher:
    """Connects when first used, so that a process can start while Kafka is down."""

    def __init__(self, settings: KafkaSettings, **overrides: Any) -> None:
        self._settings, self._overrides = settings, overrides
        self._producer: KafkaProducer | None = None
        self._opening = SharedCall[None, KafkaProducer]()

    def publish(self, topic: str, messages: Iterable[Message]) -> None:
        """After UnavailableError some may have been sent, or may yet be."""
        producer = self._connected()
        with reaching_kafka():
            sent = [producer.send(topic, value, key, headers) for key, value, headers in messages]
            deadline = time.monotonic() + TIMEOUT
            for future in sent:
                future.get(max(deadline - time.monotonic(), 0))

    def partitions(self, topic: str) -> int:
        """Asking makes a broker create the topic, if it is allowed to."""
        producer = self._connected()
        try:
            return len(producer.partitions_for(topic))
        except KafkaError as error:
            raise UnavailableError(
                f"Kafka cannot be reached, or has no topic {topic}: {error}"
            ) from error

    def close(self) -> None:
        if self._producer is not None:
            # Whoever sent a message has waited for it already.
            with suppress(KafkaError):
                self._producer.close(timeout=0)

    def _connected(self) -> KafkaProducer:
        return self._producer or self._opening.join(None, self._open)

    def _open(self, _: object) -> KafkaProducer:
        self._producer = self._producer or open_producer(self._settings, **self._overrides)
        return self._producer
