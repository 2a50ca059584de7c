"""Tells cheaply whether files have changed, from their sizes and time stamps."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128

from rockwheel.core.globs import matcher
from rockwheel.system.files import any_length, is_link
from rockwheel.system.state import STATE_FOLDER

Snapshot = dict[str, str]
"""A signature for each file, by its relative path with forward slashes."""

_NEVER_INPUT = frozenset({".git", STATE_FOLDER, "__pycache__"})


def _signature(status: os.stat_result) -> str:
    # The change time catches an edit that restores the size and the modification time. Windows gives
    # the creation time in its place, which catches only a file that was replaced.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def signature(file: str | Path) -> str:
    """Empty for a file that is not there."""
    try:
        return _signature(os.stat(file))  # noqa: PTH116 - a Path costs more
    except OSError:
        return ""


def content_digest(file: Path) -> str:
    """Many times quicker than SHA-256, and no guard against forgery. Empty for what cannot be read."""
    digest = xxh3_128()
    try:
        with file.open("rb", buffering=0) as stream:
            while block := stream.read(1 << 18):
                digest.update(block)
    except OSError:
        return ""
    return digest.hexdigest()


def snapshot(root: Path, exclude: Iterable[str] = ()) -> Snapshot:
    """Every file under `root`, or `root` itself if it is a file. Empty if it is absent."""
    if not root.is_dir():
        return {"": _signature(root.stat())} if root.exists() else {}
    root = any_length(root)
    excluded = matcher(exclude).match
    files: Snapshot = {}
    pending: list[tuple[str, str, tuple[str, ...]]] = [(os.fspath(root), "", ())]
    while pending:
        folder, prefix, links_in = pending.pop()
        with os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                if entry.name in _NEVER_INPUT or excluded(name):
                    continue
                if entry.is_file():
                    with suppress(FileNotFoundError):
                        files[name] = _signature(entry.stat())
                        if entry.is_symlink():  # it may be pointed at a file of the same size and times
                            files[name] += os.path.realpath(entry.path)
                elif entry.is_dir() and not is_link(entry):
                    pending.append((entry.path, name + "/", links_in))
                elif entry.is_dir():
                    above = (*links_in, os.path.realpath(folder))
                    if not any(Path(each).is_relative_to(os.path.realpath(entry.path)) for each in above):
                        pending.append((entry.path, name + "/", above))
    return files


def fingerprint(value: object) -> str:
    """A digest of anything that JSON can hold; other objects count as their text."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def content_fingerprint(root: Path) -> str:
    """Depends on names and bytes alone, so it is the same for every copy of a small folder."""
    return fingerprint(
        {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in snapshot(root)}
    )
