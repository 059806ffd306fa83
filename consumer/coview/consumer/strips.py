"""The strips loop: from Kafka to the strip log.

Each region reads every strip, so the log is whole while either lives. The log itself refuses what
it already has, so offsets only save work, and a rebalance needs no care.
"""

import logging
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from datetime import date

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError
from prometheus_client import Counter

from coview.core.errors import InputError
from coview.runtime.kafka.connection import open_consumer, reaching_kafka
from coview.runtime.running import keep_trying
from coview.storage.strips.files import Batch, StripFiles
from coview.storage.strips.settings import ArchiveSettings
from coview.storage.strips.topic import read_batch

_MAX_HELD_BYTES = 128 * 2**20
_POLL_MS, _COMMIT_MS = 200, 2000
_RETRY_SECONDS = 1.0

_log = logging.getLogger(__name__)
_ARCHIVED = Counter("coview_strips_archived_total", "Strips read from Kafka that are in the log.")
_FAILURES = Counter("coview_strip_archive_failures_total", "Batches unreadable or not yet written.")


def archive_strips(settings: ArchiveSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka or the storage."""

    def archive() -> None:
        with reaching_kafka(), closing(Archiver(settings)) as archiver:
            while not stop.is_set():
                archiver.step()
            archiver.write()

    # Whatever ails the log, it must not stop the events loop of the same process.
    warning = "Waiting to write the strip log"
    keep_trying(
        archive, stop, warning, pause=_RETRY_SECONDS, survives=Exception, failures=_FAILURES
    )


class Archiver:
    def __init__(self, settings: ArchiveSettings) -> None:
        self._files, self._longest_wait = StripFiles(settings), settings.strip_file_seconds
        self._consumer: KafkaConsumer = open_consumer(
            settings,
            group_id=f"coview-strips-{settings.region}",
            # Strips that Kafka has already dropped cannot be had.
            auto_offset_reset="earliest",
            session_timeout_ms=6000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=5000,
            fetch_max_wait_ms=_POLL_MS,
            max_poll_records=20,
        )
        self._consumer.subscribe([settings.strips_topic])
        self._held: dict[tuple[int, date], list[Batch]] = defaultdict(list)
        self._offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        self._bytes, self._due = 0, 0.0

    def close(self) -> None:
        self._consumer.close(timeout_ms=_POLL_MS)

    def step(self) -> None:
        for partition, messages in self._consumer.poll(_POLL_MS).items():
            for message in messages:
                self._hold(message)
            self._offsets[partition] = OffsetAndMetadata(messages[-1].offset + 1, "", -1)
        if self._bytes > _MAX_HELD_BYTES or time.monotonic() >= self._due:
            self.write()

    def write(self) -> None:
        if not self._offsets:
            return
        files = [self._files.append(*where, batches) for where, batches in self._held.items()]
        _ARCHIVED.inc(sum(len(batch.strips) for each in self._held.values() for batch in each))
        with suppress(KafkaError):
            self._consumer.commit(self._offsets, timeout_ms=_COMMIT_MS)
        self._held.clear()
        self._offsets, self._bytes = {}, 0
        # A second for each file of the day so far: a first trial sees its strips at once, and a
        # busy day still ends with a few hundred files for each partition and no need to compact.
        self._due = time.monotonic() + min(max(files, default=0), self._longest_wait)

    def _hold(self, message: ConsumerRecord) -> None:
        try:
            batch = read_batch(message.key, message.value, dict(message.headers))
        except InputError as error:
            _FAILURES.inc()
            _log.error(
                "Skipped %s:%d:%d: %s", message.topic, message.partition, message.offset, error
            )
            return
        self._held[message.partition, batch.day].append(batch)
        self._bytes += batch.strips.nbytes
