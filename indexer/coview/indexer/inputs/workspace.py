"""A temporary folder, and DuckDB connections that spill into it."""

import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from coview.core.errors import InputError
from coview.indexer.inputs.settings import ReadingSettings
from coview.storage.maps import map_file

Connection = duckdb.DuckDBPyConnection
# DuckDB runs out of memory, rather than spilling, when a thread has much less than this.
_MB_PER_THREAD = 400


@dataclass(frozen=True)
class Workspace:
    folder: Path
    memory_limit_mb: int

    def new_file(self, suffix: str = "") -> Path:
        return self.folder / f"{uuid.uuid4().hex}{suffix}"

    def keep(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
        """A table that is mapped from a file, and stays valid after the workspace has closed."""
        path = self.new_file()
        with pa.ipc.new_stream(str(path), schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        mapped = map_file(path)
        path.unlink()
        return pa.ipc.open_stream(mapped).read_all()

    def connect(self) -> Connection:
        """A new connection within the memory limit. It works in UTC and keeps no row order."""
        connection = duckdb.connect(
            config={
                "memory_limit": f"{self.memory_limit_mb}MB",
                "temp_directory": str(self.new_file()),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
                "enable_external_file_cache": False,
            }
        )
        connection.execute(f"""
            SET TimeZone = 'UTC';
            SET enable_progress_bar = false;
            SET threads = least(
                current_setting('threads'), {max(self.memory_limit_mb // _MB_PER_THREAD, 1)})
        """)
        return connection


@contextmanager
def open_workspace(settings: ReadingSettings) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="coview-", dir=settings.scratch) as folder:
        try:
            yield Workspace(Path(folder).absolute(), settings.memory_limit_mb)
        except duckdb.OutOfMemoryException:
            raise InputError(
                f"{settings.memory_limit_mb} MB of memory and the space in {Path(folder).parent} "
                "were not enough. Raise --memory-limit-mb, or point --scratch at a larger disk."
            ) from None


def literal(text: object) -> str:
    """Text as an SQL constant."""
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def quoted(name: str) -> str:
    """Text as the name of an SQL column."""
    return '"' + name.replace('"', '""') + '"'
