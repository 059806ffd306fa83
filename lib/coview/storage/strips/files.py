"""The strip log at rest: Parquet files in a folder for each day in UTC."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from coview.core.errors import CorruptReleaseError
from coview.storage.erasures import Erasure, Erasures
from coview.storage.locations import Place, place_at, remove_abandoned_drafts
from coview.storage.strips.erasing import WHO, Erased, without
from coview.storage.strips.settings import StripFileSettings, StripLogSettings

_DAY = re.compile(r"day=\d{4}-\d\d-\d\d")
_MARKS = b"coview_senders"
# Past this many files in a day, a server on one machine grows its last file while that is small.
_MANY_FILES = 200
_SMALL_BYTES = 2**20

_File = tuple[Place, str]


class Batch(NamedTuple):
    """Strips of one day. A sender numbers its batches upwards, and may repeat one."""

    sender: str
    number: int
    strips: pa.Table

    @property
    def day(self) -> date:
        served_at: datetime = self.strips["served_at"][0].as_py()
        return served_at.date()


def by_day(strips: pa.Table) -> Iterator[tuple[date, pa.Table]]:
    days = strips["served_at"].cast(pa.date32())
    for day in pc.unique(days).to_pylist():
        yield day, strips.filter(pc.equal(days, day))


def log_place(where: StripLogSettings) -> Place:
    return place_at(where.strip_log) if where.strip_log else place_at(where.store) / "strips"


class StripFiles:
    def __init__(self, settings: StripFileSettings) -> None:
        self.place, self.erasures = log_place(settings), Erasures(place_at(settings.store))
        self._retention = timedelta(days=settings.strip_retention_days)

    def write(self, strips: pa.Table) -> None:
        """Add the strips of a server that writes the log itself."""
        for day, table in by_day(strips):
            folder, erasures = self.place / f"day={day}", self.erasures.recorded()
            with self.place.locked("rewrite"):
                name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
                if last := _growable(folder):
                    name = last
                    table = pa.concat_tables(
                        [_read(folder, last), table], promote_options="default"
                    )
                folder.write(name, _parquet(without(table, erasures)))
            self._catch_up(folder, name, erasures)

    def append(self, partition: int, day: date, batches: Sequence[Batch]) -> int:
        """Add those of a partition's batches that the log lacks, and count its files of that day.

        The files form a numbered row, and each says how far the row has got with every sender. Only
        one writer can create the next, so no crash, resend or rival consumer stores a batch twice.
        """
        folder, prefix = self.place / f"day={day}", f"part-{partition}-"
        while True:
            last = max((name for name in _files(folder) if name.startswith(prefix)), default=None)
            count = int(last.removeprefix(prefix).removesuffix(".parquet")) if last else 0
            marks = _marks(folder, last) if last else {}
            fresh = []
            for sender, number, strips in batches:
                if number > marks.get(sender, -1):
                    marks[sender] = number
                    fresh.append(strips)
            if not fresh:
                return count
            table = pa.concat_tables(fresh, promote_options="default")
            table = table.replace_schema_metadata(
                (table.schema.metadata or {}) | {_MARKS: json.dumps(marks)}
            )
            name, erasures = f"{prefix}{count + 1:06d}.parquet", self.erasures.recorded()
            if folder.create(name, _parquet(without(table, erasures))):
                self._catch_up(folder, name, erasures)
                return count + 1

    def sweep(self) -> int:
        """Carry out the erasures that are waiting, and count the strips removed."""
        # A mistyped place must not join those whom the record of an erasure waits for.
        if not self.days():
            return 0
        # Named for the log's place, so that a sweep of the wrong one does not count for the right.
        who = f"strip-log-{xxhash.xxh3_64_hexdigest(self.place.absolute.encode())}"
        return self.erasures.carry_out(who, lambda _: self._erase(self._all_files()))

    def expire(self) -> None:
        oldest = f"day={datetime.now(UTC).date() - self._retention}"
        for day in self.days():
            if day < oldest:
                self.place.remove(day)
            elif self.place.local:
                remove_abandoned_drafts(self.place.local / day)

    def days(self) -> list[str]:
        return [name for name in self.place.names() if _DAY.fullmatch(name)]

    def _all_files(self) -> list[_File]:
        folders = (self.place / day for day in self.days())
        return [(folder, name) for folder in folders for name in _files(folder)]

    def _catch_up(self, folder: Place, name: str, applied: list[Erasure]) -> None:
        """An erasure recorded while a file was being written may have swept before it appeared."""
        if self.erasures.recorded() != applied:
            self._erase([(folder, name)])

    def _erase(self, files: list[_File]) -> int:
        """All are read before any is changed, since a session may span files and days."""
        erasures = self.erasures.recorded()
        erased, naming, others = Erased(erasures), list[_File](), list[_File]()
        for file in files:
            # Its day may have expired meanwhile.
            with suppress(FileNotFoundError):
                (naming if erased.note(_read(*file, WHO)) else others).append(file)
        removed = 0
        # Those that tie a session to its visitor go last, in case this is cut short.
        for folder, name in [*others, *naming] if naming else ():
            with suppress(FileNotFoundError):
                if pc.any(erased.mask(_read(folder, name, WHO))).as_py():
                    with self.place.locked("rewrite"):
                        table = _read(folder, name)
                        kept = table.filter(pc.invert(erased.mask(table)))
                        folder.write(name, _parquet(kept))
                    removed += table.num_rows - kept.num_rows
                    self._catch_up(folder, name, erasures)
        return removed


def _files(folder: Place) -> list[str]:
    return [name for name in folder.names() if name.endswith(".parquet")]


def _growable(folder: Place) -> str | None:
    """Only on local disk, where a lock keeps an erasure from rewriting it at the same time."""
    if folder.local is None:
        return None
    own = [name for name in _files(folder) if name[0].isdecimal()]
    crowded = len(own) >= _MANY_FILES
    return own[-1] if crowded and (folder.local / own[-1]).stat().st_size < _SMALL_BYTES else None


@contextmanager
def _opened(folder: Place, name: str) -> Iterator[pq.ParquetFile]:
    with folder.open(name) as file:
        try:
            yield pq.ParquetFile(file)
        except (ValueError, KeyError, TypeError) as error:
            raise CorruptReleaseError(
                f"{folder}/{name} is not a file of the strip log ({error}). Move it away."
            ) from None


def _read(folder: Place, name: str, columns: list[str] | None = None) -> pa.Table:
    with _opened(folder, name) as file:
        table = file.read(columns, use_threads=False)
        return table.select(columns) if columns else table


def _marks(folder: Place, name: str) -> dict[str, int]:
    with _opened(folder, name) as file:
        return dict(json.loads(file.schema_arrow.metadata[_MARKS]))


def _parquet(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    # Dictionaries and statistics of ids would more than double the time, and save no space.
    pq.write_table(
        table, buffer, compression="zstd", use_dictionary=False, write_statistics=["served_at"]
    )
    return bytes(buffer.getvalue())
