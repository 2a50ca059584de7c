"""Locks that name their holder. The operating system frees a dead process's lock."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, what: str, notify: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock file `path`, which guards `what`. Tell `notify` whom we wait for."""
    from filelock import FileLock, Timeout  # slow to import, and verify takes no lock

    path.parent.mkdir(parents=True, exist_ok=True)
    # Windows lets nobody read a locked file, so the holder's name stands beside it.
    holder = path.with_name(path.name + ".holder")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0.3)
    except Timeout:
        name = "another rockwheel process"
        with suppress(OSError):
            name = holder.read_text(encoding="utf-8") or name
        notify(f"Waiting for {what}: it is held by {name}.")
        lock.acquire()
    try:
        since = time.strftime("%Y-%m-%d %H:%M:%S")
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()} since {since}", encoding="utf-8")
        yield
    finally:
        with suppress(OSError):
            holder.unlink()
        lock.release()
