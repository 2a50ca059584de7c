"""File operations that leave the old state or the new one, never a mixture."""

import filecmp
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def patiently(action: Callable[[], Result]) -> Result:
    """Retry while another program, usually a virus scanner, holds a file open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, read-only or not. A missing path is fine."""

    def attempt() -> None:
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except PermissionError:
            # Windows refuses to delete read-only files, and git makes many.
            for entry in (path, *path.rglob("*")):
                if not entry.is_symlink():
                    entry.chmod(entry.stat().st_mode | stat.S_IWUSR)
            raise

    patiently(attempt)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a new folder, that becomes `path` if the block ends well.

    The scratch name is fixed so that a killed run's leftover is swept by the next; callers hold a lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.partial")
    remove(scratch)
    try:
        yield scratch
        patiently(lambda: scratch.replace(path))
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        remove(scratch)


def write_if_changed(path: Path, content: bytes) -> bool:
    """Write atomically. An unchanged file keeps its time stamp, so that builds stay incremental."""
    exists = path.is_file()
    if exists and path.read_bytes() == content:
        return False
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        if exists:
            shutil.copymode(path, scratch)
    return True


def link_or_copy(source: Path, destination: Path) -> None:
    """Put a file in place atomically, without copying where the disk allows a second name for it."""
    if destination.exists() and (destination.samefile(source) or filecmp.cmp(source, destination)):
        return
    with replacing(destination) as scratch:
        try:
            os.link(source, scratch)
        except OSError:
            shutil.copy2(source, scratch)
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
