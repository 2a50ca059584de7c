"""Provides file operations that survive kills, concurrent runs and the habits of Windows.

A write leaves the old state or the new one, never a mixture.
"""

import hashlib
import os
import shutil
import socket
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rockwheel.system.retry import retry


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def any_length(path: str | Path) -> Path:
    """Spell a path so that Windows' limit of 260 characters does not apply. git and ninja write past it."""
    if sys.platform != "win32":
        return path if isinstance(path, Path) else Path(path)
    else:
        text = os.path.abspath(path)  # noqa: PTH100 - This spelling allows no `..`, and links must stay.
        if text.startswith(("\\\\?\\", "\\\\.\\")):
            return Path(text)
        if text.startswith("\\\\"):
            return Path(f"\\\\?\\UNC{text[1:]}")
        return Path(f"\\\\?\\{text}")


def is_link(path: Path) -> bool:
    """Return whether a path is a symbolic link or one of Windows' junctions."""
    if sys.platform == "win32" and path.lstat().st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return path.is_symlink()


def _make_writable(path: Path) -> None:
    """Make a file, or a folder and all that it holds, writable. Links are not followed."""
    with suppress(FileNotFoundError):
        if not is_link(path):
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
            if path.is_dir():
                for entry in path.iterdir():
                    _make_writable(entry)


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, read-only or not. A missing path is fine."""
    path = any_length(path)

    def attempt() -> None:
        try:
            if path.is_dir() and not is_link(path):
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except PermissionError:
            # Windows refuses to delete read-only files, and git makes many.
            _make_writable(path)
            raise

    retry(attempt)


def rename_over(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, even if that is read-only or, for a moment, open in another program."""
    if sys.platform == "win32" and destination.is_file() and not os.access(destination, os.W_OK):
        _make_writable(destination)
    retry(lambda: source.replace(destination))


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """Provide an empty folder for the time of the block. What a killed run left there is removed first."""
    remove(path)
    path.mkdir(parents=True)
    try:
        yield path
    except OSError as error:
        if error.filename is None:  # A write to a full disk names no file.
            error.filename = str(path)
        raise
    finally:
        remove(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a new folder, that becomes `path` if the block ends well.

    The scratch name is fixed, so that the next run removes a killed run's leftover. Callers must hold a lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}.partial")
    remove(scratch)
    try:
        yield scratch
        rename_over(scratch, path)
    except OSError as error:
        if error.filename in (None, str(scratch)):  # The user knows the file by its final name.
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        remove(scratch)


def bytes_or_empty(file: Path) -> bytes:
    """Return a file's content, which is empty if there is no such file."""
    return file.read_bytes() if file.is_file() else b""


def write_if_changed(path: Path, content: bytes) -> None:
    """Write a file atomically. An unchanged file keeps its time stamp, so that builds stay incremental."""
    exists = path.is_file()
    if exists and path.read_bytes() == content:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        if exists:
            shutil.copymode(path, scratch)


def size_and_time(file: Path) -> list[int] | None:
    """Return a file's size and modification time, or None if it is not there.

    Unlike a signature, this stays the same when an installer makes a new hard link to the file.
    """
    try:
        status = file.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """Make a hard link to a file, or a copy where the disk allows no link."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@contextmanager
def locked(path: Path, guarded: str, notify: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock file `path` for the time of the block. The system frees the lock of a dead process.

    If another process holds the lock, pass `notify` a message that names it and the `guarded` thing, and wait.
    """
    from filelock import FileLock, Timeout  # It is slow to import, and `verify` takes no lock.

    path.parent.mkdir(parents=True, exist_ok=True)
    # Windows lets nobody read a locked file, so the holder's name stands in a file beside it.
    holder_file = path.with_name(path.name + ".holder")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0.3)
    except Timeout:
        holder = "another rockwheel process"
        with suppress(OSError):
            holder = holder_file.read_text(encoding="utf-8") or holder
        notify(f"Waiting for {guarded}: it is held by {holder}.")
        lock.acquire()
    try:
        holder = f"process {os.getpid()} on {socket.gethostname()} since {time.strftime('%Y-%m-%d %H:%M:%S')}"
        holder_file.write_text(holder, encoding="utf-8")
        yield
    finally:
        with suppress(OSError):
            holder_file.unlink()
        lock.release()
