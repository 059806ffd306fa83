"""The folder through which workers hand each other their files."""

import io
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coview.indexer.sessions.preparation import SessionPartition
from coview.indexer.sessions.sessions import Sessions

# Each of this many tasks writes a file for each of as many more, so it bounds the files too.
FAN_OUT = 256


@dataclass(frozen=True)
class Scratch:
    """A file is written once, under a new name. A task that is run again disturbs no reader."""

    system: Any  # An fsspec file system.
    folder: str

    def write(self, content: bytes) -> str:
        path = self._new_path()
        self.system.pipe_file(path, content)
        return path

    def read(self, path: str) -> bytes:
        return bytes(self.system.cat_file(path))

    def upload(self, files: list[Path]) -> list[str]:
        paths = [self._new_path() for _ in files]
        if files:
            self.system.put(list(map(str, files)), paths)
        return paths

    def download(self, paths: list[str], folder: Path) -> list[Path]:
        files = [folder / Path(path).name for path in paths]
        self.system.get(paths, list(map(str, files)))
        return files

    def write_partition(self, partition: SessionPartition) -> str:
        content = io.BytesIO()
        np.savez(content, positions=partition.positions, **vars(partition.sessions))
        return self.write(content.getvalue())

    def read_partitions(self, paths: Iterable[str]) -> Iterable[SessionPartition]:
        for path in paths:
            fields = dict(np.load(io.BytesIO(self.read(path)), allow_pickle=False))
            positions, timed = fields.pop("positions"), bool(fields.pop("timed"))
            yield SessionPartition(Sessions(**fields, timed=timed), positions)

    def _new_path(self) -> str:
        return f"{self.folder}/{uuid.uuid4().hex}"
