"""How the processes of one machine learn that the ledger has changed, without asking SQLite.

A query gives up the GIL, which is too dear for every request. So each write, once it is committed
and before it is acknowledged, puts a new random token in a mapped file. While the token is what it
was before a read, that read is still current.

The file may be deleted or replaced, and a process would then watch one that nobody writes. So a
reader trusts its mapping for a short lease, and a writer waits out that lease in a new file.
"""

import os
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coview.runtime.connections import map_shared

LEASE_SECONDS = 0.25
# The token, then the ledger's epoch and head, then the inode of a file whose lease was waited out.
_LAYOUT = struct.Struct("<8s8sQQ")
_TOKEN = slice(8)


class LastWrite(NamedTuple):
    token: bytes
    epoch: bytes
    head: int
    inode: int


def last_write(path: Path) -> LastWrite | None:
    """What the file says, if the ledger was ever written. In 0.1.0 it held the token alone."""
    with suppress(FileNotFoundError):
        if any((content := path.read_bytes()[: _LAYOUT.size])[_TOKEN]):
            return LastWrite(*_LAYOUT.unpack(content.ljust(_LAYOUT.size, b"\0")))
    return None


class ChangeToken:
    """Any thread may read it. `renew` and `change` are for one thread at a time."""

    def __init__(self, path: Path, ledger_is_new: bool) -> None:
        self._path, self.lease_end = path, 0.0
        self._map()
        if ledger_is_new:
            self._writable_at = 0.0

    def read(self) -> bytes:
        return self._memory[_TOKEN]

    def is_still(self, token: bytes) -> bool:
        return self._memory[_TOKEN] == token and time.monotonic() < self.lease_end

    def renew(self) -> None:
        """Move to the file that is at the path now, and begin a new lease."""
        start, inode = time.monotonic(), None
        with suppress(FileNotFoundError):
            inode = self._path.stat().st_ino
        if inode != self._inode:
            self._map()
            self._memory[_TOKEN] = os.urandom(8)
        self.lease_end = start + LEASE_SECONDS

    def change(self, epoch: bytes, head: int) -> None:
        """Call it after a commit, and after `renew`."""
        if (wait := self._writable_at - time.monotonic()) > 0:
            time.sleep(wait)
        self._memory[:] = _LAYOUT.pack(os.urandom(8), epoch, head, self._inode)

    def _map(self) -> None:
        self._path.touch()
        # Before mapping: should the file be replaced in between, the next renewal sees it.
        self._inode = self._path.stat().st_ino
        self._memory = map_shared(self._path, _LAYOUT.size)
        is_settled = LastWrite(*_LAYOUT.unpack(self._memory)).inode == self._inode
        self._writable_at = 0.0 if is_settled else time.monotonic() + LEASE_SECONDS
