"""Tables that are mapped from files, and count as a process's memory only while it uses them."""

import ctypes
import mmap
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from coview.core.parts import Bundle
from coview.core.pauses import pause

# Giving back holds the GIL, so it goes in pieces.
_PIECE_BYTES = 64 << 20
_HUGE_PAGE_BYTES = 2 << 20
_maps: WeakSet[mmap.mmap] = WeakSet()
_lock = threading.Lock()


def map_file(path: Path) -> pa.Buffer:
    """Read-only. It stays valid if the file is deleted."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _lock:
        _maps.add(mapped)
    return pa.py_buffer(mapped)


def cache_in_huge_pages(path: Path) -> None:
    """Read a file that the kernel has not cached so that it can be mapped two megabytes at a time.

    A scan of small pages is a fifth slower. Where there are no huge ones, this does nothing.
    """
    if sys.platform != "linux":
        return
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
    ):
        mapped.madvise(mmap.MADV_HUGEPAGE)
        for start in range(0, len(mapped), _HUGE_PAGE_BYTES):
            _ = mapped[start]
            pause()


def give_back_pages(also: Sequence[mmap.mmap] = ()) -> None:
    """Reading one value maps up to megabytes around it, and in time the whole of every file.

    A page that is used again comes back from the kernel's cache, or else from the disk.
    """
    with _lock:
        maps = [*_maps, *also]
    for mapped in maps:
        for start in range(0, len(mapped), _PIECE_BYTES):
            mapped.madvise(mmap.MADV_DONTNEED, start, _PIECE_BYTES)
            pause()


def give_back_memory() -> None:
    """The pages, and what allocators hold on to after a large stage."""
    give_back_pages()
    pa.default_memory_pool().release_unused()
    # Only glibc has this, and only it keeps gigabytes that threads have freed.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


@contextmanager
def giving_back_pages(seconds: float = 1, unwritten: Iterable[Bundle] = ()) -> Iterator[None]:
    """Every so often, for a job that passes over whole tables.

    A mapped array would lose what was written to it, so only those of `unwritten` are included.
    """
    done, arrays = threading.Event(), []
    for part in (part for bundle in unwritten for part in bundle.parts.values()):
        while isinstance(part, np.ndarray):
            part = part.base
        arrays += [part] if isinstance(part, mmap.mmap) else []

    def give_back() -> None:
        while not done.wait(seconds):
            give_back_pages(arrays)

    threading.Thread(target=give_back, name="pages", daemon=True).start()
    try:
        yield
    finally:
        done.set()
