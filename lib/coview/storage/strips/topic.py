"""Strips in Kafka. A message is a batch as an Arrow stream, keyed by its sender."""

import threading
import time
import uuid
from collections.abc import Iterator
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coview.core.errors import CorruptReleaseError, InputError, UnavailableError
from coview.runtime.kafka.publisher import Publisher
from coview.runtime.kafka.settings import KafkaSettings
from coview.storage.strips.erasing import WHO
from coview.storage.strips.files import Batch, by_day

FORMAT = 1
# Under the megabyte that brokers accept by default.
_MAX_BYTES = 900_000
# Compressing a message takes a core that requests may be waiting for.
_MAX_STRIPS = 1000
_WHO_TYPES = [pa.string(), pa.string(), pa.timestamp("us", "UTC")]
_PATIENCE_SECONDS = 120
_MALFORMED = (
    *(LookupError, ValueError, TypeError, OverflowError, AttributeError),
    *(OSError, pa.ArrowException),
)


class StripSender:
    """A sink for the strip log. It outwaits a short outage, while the log's buffer fills."""

    def __init__(self, settings: KafkaSettings) -> None:
        # Its own connection, so that a booking never queues behind strips.
        self._publisher = Publisher(settings)
        self._topic = settings.strips_topic
        self._sender = uuid.uuid4().hex.encode()
        self._numbers = count()
        self._hurried = threading.Event()

    def __call__(self, strips: pa.Table) -> None:
        for _, table in by_day(strips):
            for message in _messages(table):
                self._send(message)

    def hurry(self) -> None:
        """Give up at the first failure from now on."""
        self._hurried.set()

    def close(self) -> None:
        self._publisher.close()

    def _send(self, message: bytes) -> None:
        """One at a time, because the log takes a lower number after a higher one for a repeat."""
        headers = [("format", b"%d" % FORMAT), ("number", b"%d" % next(self._numbers))]
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self._publisher.publish(self._topic, [(self._sender, message, headers)])
            except UnavailableError:
                if time.monotonic() > deadline or self._hurried.wait(0.5):
                    raise


def read_batch(key: bytes | None, value: bytes, headers: dict[str, bytes]) -> Batch:
    try:
        if int(headers["format"]) > FORMAT:
            raise CorruptReleaseError(
                f"strips arrive in format {int(headers['format'])}, and this coview reads up to"
                f" {FORMAT}. An upgraded consumer will go back for them."
            )
        strips = pa.ipc.open_stream(value).read_all()
        strips.validate(full=True)
        if strips.select(WHO).schema.types != _WHO_TYPES or strips["served_at"].null_count:
            raise ValueError("it has other columns, or no time")
        # A time that no date can hold would fail later, in the midst of other batches.
        pc.min_max(strips["served_at"]).as_py()["max"].date()
        return Batch((key or b"").decode(), int(headers["number"]), strips)
    except _MALFORMED as error:
        raise InputError(f"not a batch of strips: {error}") from None


def widened(schema: pa.Schema, added: pa.Schema) -> pa.Schema:
    """The columns of one file for both. A newer server may add some, but must change none."""
    try:
        if (united := pa.unify_schemas([schema, added])) != schema:
            pq.write_table(united.empty_table(), pa.BufferOutputStream())
    except _MALFORMED as error:
        raise InputError(f"not a batch of strips: {error}") from None
    return united


def _messages(strips: pa.Table) -> Iterator[bytes]:
    if strips.num_rows <= _MAX_STRIPS:
        buffer, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(buffer, strips.schema, options=options) as writer:
            writer.write_table(strips.combine_chunks())
        if buffer.tell() <= _MAX_BYTES or strips.num_rows == 1:
            yield bytes(buffer.getvalue())
            return
    half = strips.num_rows // 2
    yield from _messages(strips[:half])
    yield from _messages(strips[half:])
