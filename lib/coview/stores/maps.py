"""Tables that are mapped from files, and count as a process's memory only while it uses them."""

import mmap
import threading
from collections.abc import Callable
from pathlib import Path
from weakref import WeakSet

import pyarrow as pa

# Giving back holds the GIL, so it goes in pieces.
_PIECE_BYTES = 16 << 20
_maps: WeakSet[mmap.mmap] = WeakSet()
_lock = threading.Lock()


def map_file(path: Path) -> pa.Buffer:
    """Read-only. It stays valid if the file is deleted."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _lock:
        _maps.add(mapped)
    return pa.py_buffer(mapped)


def give_back_pages(pause: Callable[[], object] = lambda: None) -> None:
    """Reading one value maps up to megabytes around it, and in time the whole of every file.

    A page that is used again comes back from the kernel's cache, or else from the disk.
    """
    with _lock:
        maps = list(_maps)
    for mapped in maps:
        for start in range(0, len(mapped), _PIECE_BYTES):
            mapped.madvise(mmap.MADV_DONTNEED, start, _PIECE_BYTES)
            pause()
    pa.default_memory_pool().release_unused()
