"""Keeps what CMake installed from one build to the next, so that it copies only the files that changed.

CMake removes no old file, and takes any that is dated within a second of its source for up to date. So the
tree serves again only if the same rules have the same sources, and we bring each file up to date or remove it.
"""
# Paths are strings here, as there are thousands.
# ruff: noqa: PTH114, PTH116, PTH118, PTH123

import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from rockwheel.formats.cmake.file_api import BuildTree, read_build_tree, read_manifest
from rockwheel.formats.errors import FormatError
from rockwheel.system.files import any_length, remove, rename_over
from rockwheel.system.snapshot import fingerprint, snapshot

_PLATLIB = "/wheel/platlib/"
_SECOND = 10**9


@contextmanager
def kept_install_tree(cmake_dir: Path, store: Path, scratch: Path) -> Iterator[list[str]]:
    """In the block, scikit-build-core installs into its temporary folder in `scratch`, and the files are read.

    Gives the sources that were copied again.
    """
    copied: list[str] = []
    platlib = next(scratch.glob(f"*{_PLATLIB}"), None)
    if platlib is None or snapshot(platlib):  # the backend has not paused, or has put files of its own there
        yield copied
        return
    tree, manifest, began = read_build_tree(cmake_dir), _manifest(cmake_dir), store / "began"
    rules, sources = repr(tree.rules), _sources(tree, manifest)
    if (kept := store / fingerprint([rules, sources])[:8]).is_dir():
        remove(platlib)
        rename_over(kept, platlib)
        work = f"{cmake_dir.parent}{os.sep}"
        copied += _refresh(str(any_length(platlib)), sources, work, began.stat().st_mtime_ns)
    remove(store)
    store.mkdir()
    began.touch()
    yield copied
    if platlib.is_dir():
        if (installed := _manifest(cmake_dir)) != manifest:
            kept = store / fingerprint([rules, _sources(tree, installed)])[:8]
        rename_over(platlib, kept)


def _manifest(cmake_dir: Path) -> list[str]:
    try:
        return read_manifest(cmake_dir, ())
    except FormatError:
        return []


def _sources(tree: BuildTree, manifest: list[str]) -> dict[str, list[str]]:
    """For each file of the last install, those that a rule could copy to its place."""
    origins = defaultdict(list)
    for rule in tree.rules:
        for source, name in rule.paths:
            target = posixpath.join(tree.cache["CMAKE_INSTALL_PREFIX"], rule.destination, name)
            origins[_in_wheel(target)].append(str(source))
    sources: dict[str, list[str]] = {}
    for name in map(_in_wheel, manifest):
        parts = name.split("/")
        candidates = (
            "/".join([origin, *parts[depth:]])
            for depth in range(len(parts) + 1)
            for origin in origins.get("/".join(parts[:depth]), ())
        )
        sources[name] = list(filter(os.path.isfile, candidates))
    return sources


def _in_wheel(path: str) -> str:
    return f"{posixpath.normpath(path)}/".partition(_PLATLIB)[2].rstrip("/")


def _refresh(root: str, sources: Mapping[str, list[str]], work: str, installed: int) -> Iterator[str]:
    for folder, _, files in os.walk(root, topdown=False):
        for file in (os.path.join(folder, name) for name in files):
            theirs = set(sources.get(file[len(root) + 1 :].replace(os.sep, "/"), ()))
            if len(theirs) != 1 or os.path.islink(file) or not os.access(file, os.W_OK):
                remove(Path(file))
            # A link outside the work folder may lead to another file by now.
            elif not ((source := theirs.pop()).startswith(work) and _is_copy(file, source, installed)):
                _overwrite(file, source)
                yield source
        if folder != root:
            with suppress(OSError):  # unless it is empty
                Path(folder).rmdir()


def _is_copy(file: str, source: str, installed: int) -> bool:
    """Install code that rewrites a file, as PyTorch's does its headers, gives it a later time than its source's."""
    ours, theirs = os.stat(file), os.stat(source)
    unchanged = max(theirs.st_mtime_ns, theirs.st_ctime_ns) < installed - _SECOND
    return unchanged and (ours.st_size, int(ours.st_mtime)) == (theirs.st_size, int(theirs.st_mtime))


def _overwrite(file: str, source: str) -> None:
    """CMake would delete the file and make a new one, which takes several times as long."""
    written = os.stat(source).st_mtime_ns
    with open(source, "rb") as theirs, open(file, "r+b") as ours:
        shutil.copyfileobj(theirs, ours, 1 << 18)
        ours.truncate()
    os.utime(file, ns=(written, written))
