"""How many cores a process may use. A container's quota can be far below the machine's count."""

import math
import os
from contextlib import suppress
from pathlib import Path

# The quota and its period, in versions 2 and 1 of control groups.
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                count = min(count or 1, math.ceil(quota / period))
    return count or 1


def limit_library_threads() -> None:
    """Before they are imported. BLAS, Arrow and LightGBM read one variable, and JAX the other."""
    threads = os.environ.setdefault("OMP_NUM_THREADS", str(cores()))
    os.environ.setdefault("PJRT_NPROC", threads)
