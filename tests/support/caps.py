"""Caps on a process, past which the kernel stops it. Processor time is the same on a busy day."""

import resource

import psutil

MEMORY_BYTES = 4 << 30
PROCESSOR_SECONDS = 120


def cap(pid):
    """From now on, it may use this much more processor time, and this much memory in all."""
    seconds = int(sum(psutil.Process(pid).cpu_times()[:2])) + PROCESSOR_SECONDS
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, seconds))
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
