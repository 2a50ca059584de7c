"""How much this machine can take."""

from contextlib import suppress
from pathlib import Path

import psutil

from rockwheel.system.host import cores

GIB = 1 << 30
MEMORY_PER_COMPILER = 2 * GIB


def memory() -> int:
    """Installed memory, or a container's share of it."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def default_jobs() -> int:
    return max(1, min(cores(), memory() // MEMORY_PER_COMPILER))
