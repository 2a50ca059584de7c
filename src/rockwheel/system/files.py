"""File operations that leave the old state or the new one, never a mixture."""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rockwheel.system.retry import retry


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def any_length(path: Path) -> Path:
    """Spelled so that Windows' limit of 260 characters does not apply. git and ninja write past it."""
    if sys.platform != "win32":
        return path
    else:
        text = os.path.abspath(path)  # noqa: PTH100 - this spelling allows no `..`, and links must stay
        if text.startswith(("\\\\?\\", "\\\\.\\")):
            return path
        return Path("\\\\?\\" + (f"UNC{text[1:]}" if text.startswith("\\\\") else text))


def is_link(entry: "Path | os.DirEntry[str]") -> bool:
    """A symbolic link, or one of Windows' junctions."""
    if sys.platform == "win32":
        status = entry.lstat() if isinstance(entry, Path) else entry.stat(follow_symlinks=False)
        if status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
            return True
    return entry.is_symlink()


def _make_writable(path: Path) -> None:
    with suppress(FileNotFoundError):
        if not is_link(path):
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
            for entry in path.iterdir() if path.is_dir() else ():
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
    """Windows will not replace a file that is read-only or, for the moment, open."""
    if sys.platform == "win32" and destination.is_file() and not os.access(destination, os.W_OK):
        _make_writable(destination)
    retry(lambda: source.replace(destination))


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder for the time of the block. What a killed run left there is swept first."""
    remove(path)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        remove(path)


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
        rename_over(scratch, path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        remove(scratch)


def write_if_changed(path: Path, content: bytes) -> None:
    """Write atomically. An unchanged file keeps its time stamp, so that builds stay incremental."""
    exists = path.is_file()
    if exists and path.read_bytes() == content:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        if exists:
            shutil.copymode(path, scratch)


def size_and_time(file: Path) -> list[int] | None:
    """Tells a file from its later states. The change time is left out, since a new hard link moves it."""
    try:
        status = file.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    """No copy is made where the disk allows a second name for the file."""
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)
