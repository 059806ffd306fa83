"""Sending messages, and waiting until the brokers have them."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, TypeAlias

from kafka import KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError

from coview.core.pauses import pause
from coview.runtime.kafka.connection import TIMEOUT, open_producer, reaching_kafka
from coview.runtime.kafka.settings import KafkaSettings
from coview.runtime.kafka.topics import Topics
from coview.runtime.shared_call import SharedCall

# A key, a value and headers.
Message: TypeAlias = tuple[bytes | None, bytes, list[tuple[str, bytes]]]

# A broker answers one request at a time on a connection, each after its replicas have it. So
# batches are large, and a bulk call has a connection on which it delays no single booking.
_BATCH_BYTES = 500_000
_BULK_MESSAGES, _BULK_BYTES = 100, 100_000
# A bulk call waits for the brokers after this much, and so has a new time limit for each part.
_WINDOW_MESSAGES, _WINDOW_BYTES = 2500, 2_000_000


class Publisher:
    """Connects when first used, so that a process can start while Kafka is down."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        # By topic, and by whether it is for bulk calls.
        self._producers: dict[tuple[str, bool], KafkaProducer] = {}
        self._openings: dict[tuple[str, bool], SharedCall[None, KafkaProducer]] = {}
        self._replacing = threading.Lock()

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        """After UnavailableError some may have been sent, or may yet be."""
        is_bulk = len(messages) > _BULK_MESSAGES or sum(len(m[1]) for m in messages) > _BULK_BYTES
        with reaching_kafka():
            producer = self._producer(topic, is_bulk)
            try:
                _send(producer, topic, messages)
            except KafkaTimeoutError:
                # A producer never goes back to the configured address, so it would not find
                # brokers that have all been replaced. The calls that still use it get time to end.
                with self._replacing:
                    if self._producers.get((topic, is_bulk)) is producer:
                        del self._producers[topic, is_bulk]
                        closer = threading.Timer(2 * TIMEOUT, _close, [producer])
                        closer.daemon = True
                        closer.start()
                raise

    def close(self) -> None:
        for producer in list(self._producers.values()):
            _close(producer)

    def _producer(self, topic: str, is_bulk: bool) -> KafkaProducer:
        use = topic, is_bulk

        def connect(_: object) -> KafkaProducer:
            if (producer := self._producers.get(use)) is None:
                with closing(Topics(self._settings)) as topics:
                    topics.check(topic)
                self._producers[use] = producer = open_producer(
                    self._settings, batch_size=_BATCH_BYTES, linger_ms=20 if is_bulk else 0
                )
            return producer

        if producer := self._producers.get(use):
            return producer
        return self._openings.setdefault(use, SharedCall()).join(None, connect)


def _send(producer: KafkaProducer, topic: str, messages: Sequence[Message]) -> None:
    sent, size = [], 0
    for key, value, headers in messages:
        sent.append(producer.send(topic, value, key, headers))
        size += len(value)
        if len(sent) >= _WINDOW_MESSAGES or size >= _WINDOW_BYTES:
            _wait_for(sent)
            sent, size = [], 0
        pause()
    _wait_for(sent)


def _close(producer: KafkaProducer) -> None:
    """Whoever sent a message has waited for it already."""
    with suppress(KafkaError):
        producer.close(timeout=0)


def _wait_for(futures: list[Any]) -> None:
    deadline = time.monotonic() + TIMEOUT
    for future in futures:
        future.get(max(deadline - time.monotonic(), 0))
