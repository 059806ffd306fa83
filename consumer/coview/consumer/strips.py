"""The strips loop: from Kafka to the strip log.

Each region reads every strip, so the log is whole while either lives. The log itself refuses what
it already has, so offsets only save work.
"""

import logging
import threading
import time
from collections import defaultdict
from datetime import date

import pyarrow as pa
from kafka.consumer.fetcher import ConsumerRecord
from prometheus_client import Counter

from coview.consumer.partitions import Partition
from coview.consumer.reader import Subscription, TopicReader, follow
from coview.consumer.settings import ConsumerSettings
from coview.core.errors import CorruptReleaseError, InputError
from coview.storage.strips.files import Batch, StripFiles
from coview.storage.strips.log import STRIPS
from coview.storage.strips.topic import FORMAT, read_batch, widened

_MAX_HELD_BYTES = 128 * 2**20

_log = logging.getLogger(__name__)
_ARCHIVED = Counter("coview_strips_archived_total", "Strips read from Kafka that are in the log.")
_FAILURES = Counter("coview_strip_archive_failures_total", "Batches unreadable or not yet written.")


def archive_strips(settings: ConsumerSettings, stop: threading.Event) -> None:
    """Run until `stop` is set, through any outage of Kafka, Redis or the storage."""

    def work(reader: TopicReader) -> None:
        files, due = StripFiles(settings.archive), 0.0
        while not stop.is_set():
            held = _Held()
            while True:
                for partition, messages in reader.poll().items():
                    for message in messages:
                        held.add(partition, message)
                is_due = time.monotonic() >= due or held.bytes > _MAX_HELD_BYTES
                if is_due or stop.is_set():
                    break
            # A second for each file of the day so far: a first trial sees its strips at once, and
            # a busy day still ends with a few hundred files for each partition.
            due = time.monotonic() + min(held.write(files), settings.archive.strip_file_seconds)
            reader.save()

    group = f"coview-strips-{settings.region}"
    subscription = Subscription(
        settings.strips_topic, "strips:", group, batch=20, format=FORMAT, resumes_from_group=True
    )
    follow(settings, subscription, work, stop, _FAILURES)


class _Held:
    """Batches that wait for their files."""

    def __init__(self) -> None:
        self._batches: dict[tuple[int, date], list[Batch]] = defaultdict(list)
        self._schema: pa.Schema = STRIPS
        self.bytes = 0

    def add(self, partition: Partition, message: ConsumerRecord) -> None:
        if message.value is None:
            return
        try:
            batch = read_batch(message.key, message.value, dict(message.headers))
            self._schema = widened(self._schema, batch.strips.schema)
        except (InputError, CorruptReleaseError) as error:
            if isinstance(error, CorruptReleaseError):
                partition.defer(message)
            _FAILURES.inc()
            _log.error(
                "Skipped %s:%d:%d: %s", message.topic, partition.number, message.offset, error
            )
            return
        self._batches[partition.number, batch.day].append(batch)
        self.bytes += batch.strips.nbytes

    def write(self, files: StripFiles) -> int:
        """Returns the most files that one of the partitions now has for a day."""
        counts = [files.append(*where, batches) for where, batches in self._batches.items()]
        _ARCHIVED.inc(sum(len(one.strips) for each in self._batches.values() for one in each))
        return max(counts, default=0)
