"""How much this machine can take."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

GIB = 1 << 30
MEMORY_PER_COMPILER = 2 * GIB


def memory() -> int:
    """Installed memory, or a container's share of it."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def jobs_for(cores: int, memory_bytes: int) -> int:
    return max(1, min(cores, memory_bytes // MEMORY_PER_COMPILER))


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return jobs_for(cores or 1, memory())
