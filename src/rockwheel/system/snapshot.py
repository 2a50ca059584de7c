"""Tells cheaply whether files have changed, from their sizes and time stamps.

A file's *signature* is its size, its modification time and its change time. No program can set the change
time, so it reveals an edit that restored the other two. A *snapshot* holds the signatures of a whole folder.
"""
# Paths are strings here, since a Path for each of PyTorch's files would take most of the time.
# ruff: noqa: PTH112, PTH113, PTH114

import hashlib
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from xxhash import xxh3_128

from rockwheel.core.globs import matcher
from rockwheel.system.files import any_length
from rockwheel.system.state import STATE_FOLDER

Snapshot = dict[str, str]
"""A snapshot maps each file's relative path, with forward slashes, to its signature."""

GIT_EXCLUDE_FILE = ".git/info/exclude"
"""This is the only file in a `.git` folder that a snapshot lists, because build backends obey it."""

_IGNORED_NAMES = frozenset({STATE_FOLDER, "__pycache__"})
_Kind = Literal["file", "folder", "link"]

if sys.platform == "win32":
    from rockwheel.system import ntfs

    _stat = ntfs.stat
    _Status = ntfs.FileStatus

    def _list_folder(folder: str) -> Iterator[tuple[str, _Kind, str]]:
        """Yield the name and kind of each entry, and the signature of each file."""
        for name, status in ntfs.list_folder(folder).items():
            if status.st_file_attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT:
                yield name, "link", ""
            elif status.st_file_attributes & stat.FILE_ATTRIBUTE_DIRECTORY:
                yield name, "folder", ""
            else:
                yield name, "file", _signature_of(status)

else:
    _stat = os.stat
    _Status = os.stat_result

    def _list_folder(folder: str) -> Iterator[tuple[str, _Kind, str]]:
        """Yield the name and kind of each entry, and the signature of each file."""
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:  # An editor has just removed its temporary file.
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield entry.name, "file", _signature_of(status)
                elif stat.S_ISDIR(status.st_mode):
                    yield entry.name, "folder", ""
                elif stat.S_ISLNK(status.st_mode):
                    yield entry.name, "link", ""


def _signature_of(status: _Status) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def signature(file: str | Path) -> str:
    """Return a file's signature, or an empty string if the file is not there."""
    try:
        return _signature_of(_stat(os.fspath(file)))
    except OSError:
        return ""


def changed_since(file: str | Path, moment: int) -> bool:
    """Return whether a file was written, moved or linked at or after `moment`, a value of `time.time_ns`."""
    try:
        return _stat(os.fspath(file)).st_ctime_ns >= moment
    except OSError:
        return False


def snapshot(root: Path, exclude: Iterable[str] = ()) -> Snapshot:
    """Return the signature of every file under `root`, following links.

    `exclude` holds shell patterns for relative paths. If `root` is a file, it is listed under an empty name.
    If it is absent, the snapshot is empty.
    """
    if not root.is_dir():
        return {"": signature(root)} if root.exists() else {}
    is_excluded = matcher(exclude).match
    files: Snapshot = {}
    # Each folder comes with its relative path, and with the folders whose links led to it.
    pending: list[tuple[str, str, tuple[str, ...]]] = [(os.fspath(any_length(root)), "", ())]
    while pending:
        folder, prefix, linking_folders = pending.pop()
        for entry, kind, file_signature in _list_folder(folder):
            name, path = prefix + entry, f"{folder}{os.sep}{entry}"
            if entry in _IGNORED_NAMES or is_excluded(name):
                continue
            if entry == ".git":
                exclude_signature = signature(Path(folder, GIT_EXCLUDE_FILE))
                if exclude_signature:
                    files[prefix + GIT_EXCLUDE_FILE] = exclude_signature
            elif kind == "file":
                files[name] = file_signature
            elif kind == "folder":
                pending.append((path, name + "/", linking_folders))
            elif os.path.isfile(path):
                # The link may be pointed at another file of the same size and times.
                target = os.path.realpath(path) if os.path.islink(path) else ""
                files[name] = signature(path) + target
            elif os.path.isdir(path):
                route = (*linking_folders, os.path.realpath(folder))
                target = os.path.realpath(path)
                is_loop = any(Path(visited).is_relative_to(target) for visited in route)
                if not is_loop:
                    pending.append((path, name + "/", route))
    return files


def content_digest(file: Path) -> str:
    """Return a hash of a file's bytes, or an empty string if it cannot be read.

    The hash is many times quicker than SHA-256. It reveals edits and damage, but not forgery.
    """
    digest = xxh3_128()
    try:
        with file.open("rb", buffering=0) as stream:
            while block := stream.read(1 << 18):
                digest.update(block)
    except OSError:
        return ""
    return digest.hexdigest()


def fingerprint(value: object) -> str:
    """Return a hash of any value that JSON can hold. Other objects count as their text."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def content_fingerprint(root: Path) -> str:
    """Return a hash of the names and bytes in a small folder, which is the same for every copy of it."""
    return fingerprint(
        {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in snapshot(root)}
    )
