"""Puts verified wheels, with their reports, into the output folder: all of them or none."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.reports import report_bytes, report_path
from rockwheel.system.files import remove, rename_over, sha256, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import content_digest

INDEX_FOLDER = "simple"
_TRANSACTION = ".publishing"
"""Holds `new/`, `old/` and, only while files move, the list of the new ones."""


@dataclass(frozen=True)
class Verified:
    wheel: Path
    sha256: str
    """Of the bytes that were verified. No others are published."""
    report: Mapping[str, Any]
    digest: str = ""
    """Their `content_digest`, if it is known. It finds damage in a fraction of the time."""

    def is_in(self, file: Path) -> bool:
        return content_digest(file) == self.digest if self.digest else sha256(file) == self.sha256


@contextmanager
def lock_output(host: Host, folder: Path) -> Iterator[None]:
    """Whoever holds the lock sees no half of a set, even after a kill."""
    with host.lock(folder / ".rockwheel.lock", f"the output folder {folder}"):
        _roll_back(folder)
        try:
            yield
        finally:
            _roll_back(folder)


def publish_wheels(host: Host, wheels: Sequence[Verified], folder: Path) -> list[Path]:
    """Returns the published paths, in the order given."""
    new, old, journal = (folder / _TRANSACTION / name for name in ("new", "old", "moving.txt"))
    with lock_output(host, folder):
        new.mkdir(parents=True)
        old.mkdir()
        # A host wheel arrives last and leaves first, since nothing installs without it.
        arriving = [
            path.name
            for each in sorted(wheels, key=lambda each: not is_device_project(parse_name(each.wheel).name))
            for path in _stage(each, folder, new)
        ]
        leaving = [*reversed(arriving), *_superseded([each.wheel for each in wheels], folder)]
        write_if_changed(journal, "\n".join(arriving).encode())
        for name in leaving:
            if (folder / name).is_dir():
                raise HostError(f"{folder / name} is a folder.", "Move it out of the output folder.")
            if os.path.lexists(folder / name):
                rename_over(folder / name, old / name)
        for name in arriving:
            rename_over(new / name, folder / name)
        remove(journal)
    for each in wheels:
        indexed = folder / INDEX_FOLDER / parse_name(each.wheel).name / each.wheel.name
        if each.wheel.name in arriving and indexed.is_file() and sha256(indexed) != each.sha256:
            host.progress.warn(
                f"The index has {each.wheel.name} with other bytes, so it will refuse this one."
            )
    return [folder / each.wheel.name for each in wheels]


def _stage(verified: Verified, folder: Path, new: Path) -> Iterator[Path]:
    """The report and the wheel, each unless the folder has those very bytes."""
    published, staged = folder / verified.wheel.name, new / verified.wheel.name
    # A link would let a write to the work folder change what is published.
    own = published.is_file() and not published.is_symlink() and published.stat().st_nlink == 1
    current = own and verified.is_in(published)
    if not current:
        copy_verified(verified.wheel, staged, verified.sha256)
    text = report_bytes(published if current else staged, verified.sha256, verified.report)
    if not (report_path(published).is_file() and report_path(published).read_bytes() == text):
        report_path(staged).write_bytes(text)
        yield report_path(staged)
    if not current:
        yield staged


def copy_verified(wheel: Path, copy: Path, expected: str) -> None:
    digest = hashlib.sha256()
    with wheel.open("rb") as source, copy.open("wb") as target:
        while block := source.read(1 << 20):
            digest.update(block)
            target.write(block)
        target.flush()
        os.fsync(target.fileno())
    if digest.hexdigest() != expected:
        raise HostError(f"{wheel} changed after it was verified.", "Delete it, and run the command again.")


def _superseded(wheels: Sequence[Path], folder: Path) -> Iterator[str]:
    """Our device wheels of an earlier build, whose host wheel is being replaced."""
    hosts = [parse_name(wheel) for wheel in wheels]
    for other in wheels_in(folder):
        name = parse_name(other)
        belongs = (host_project(name.name), name.version, name.tags)
        replaced = any((it.name, it.version, it.tags) == belongs for it in hosts)
        if replaced and name not in hosts and report_path(other).exists():
            yield from (other.name, report_path(other).name)


def _roll_back(folder: Path) -> None:
    """Each step can be repeated, so this may be killed too."""
    new, old, journal = (folder / _TRANSACTION / name for name in ("new", "old", "moving.txt"))
    if journal.exists():
        present = {path.name for path in folder.iterdir()}
        for name in reversed(journal.read_text(encoding="utf-8", errors="replace").splitlines()):
            if name in present and not (new / name).exists():
                rename_over(folder / name, new / name)
        for path in sorted(old.iterdir()):
            rename_over(path, folder / path.name)
        remove(journal)
    remove(folder / _TRANSACTION)


def outranked(wheel: Path, folder: Path) -> Iterator[Finding]:
    """A warning for each wheel in the folder that pip would prefer to this one (TheRock#7183)."""
    own = parse_name(wheel)
    fix = "Remove the other wheel, or pass a --version-suffix that sorts higher; words compare as text."
    for it in map(parse_name, wheels_in(folder)):
        if it.name == own.name and it.tags & own.tags and it.version > own.version:
            message = (
                f"{own.version} sorts below {it.version}, which is in {folder}: pip will choose that one."
            )
            yield Finding("version-sorts-lower", "warning", wheel.name, str(it.version), message, fix)
