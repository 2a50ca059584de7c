"""Puts verified wheels into the output folder with their reports and debug symbols: all of them or none."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.replacement import (
    index_copy,
    output_folder_id,
    refused_replacements,
    superseded_wheels,
)
from rockwheel.release.reports import Command, read_report_file, report_bytes, report_path
from rockwheel.release.wheel_sets import is_device_wheel
from rockwheel.system.files import remove, rename_over, sha256, size_and_time, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import content_digest


@dataclass(frozen=True)
class Verified:
    """A wheel that has passed its checks and is ready to be published."""

    wheel: Path
    sha256: str
    """This is the hash of the bytes that were verified. No other bytes are published."""
    report: Mapping[str, Any]
    symbol_files: Sequence[Path] = ()
    quick_digest: str = ""
    """If the bytes' `content_digest` is known, it finds damage in a fraction of the time that SHA-256 takes."""


def symbols_folder(wheel: Path) -> Path:
    """Return the folder beside a published wheel that holds its `.pdb` files."""
    return wheel.with_suffix(".symbols")


class _Transaction:
    """Swaps files in an output folder so that a run that was killed halfway can be undone.

    New files are staged in `new`, and the files that they displace move to `old`. The journal lists the new
    files, and exists only while files are moving.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / ".publishing"
        self.new = self.root / "new"
        self.old = self.root / "old"
        self.journal = self.root / "moving.txt"

    def begin(self) -> None:
        self.new.mkdir(parents=True)
        self.old.mkdir()

    def commit(self, arriving: Sequence[str], leaving: Sequence[str]) -> None:
        """Move the `leaving` files out of the folder and the staged `arriving` files into it, in that order."""
        write_if_changed(self.journal, "\n".join(arriving).encode())
        for name in leaving:
            path = self.folder / name
            if path.is_dir():
                raise HostError(f"{path} is a folder, not a file.", "Move it out of the output folder.")
            if os.path.lexists(path):
                rename_over(path, self.old / name)
        for name in arriving:
            rename_over(self.new / name, self.folder / name)
        remove(self.journal)

    def roll_back(self) -> None:
        """Undo an unfinished commit and clear up. Each step can be repeated, so this may be killed too."""
        if self.journal.exists():
            present = {path.name for path in self.folder.iterdir()}
            arriving = self.journal.read_text(encoding="utf-8", errors="replace").splitlines()
            for name in reversed(arriving):
                if name in present and not (self.new / name).exists():
                    rename_over(self.folder / name, self.new / name)
            for path in sorted(self.old.iterdir()):
                rename_over(path, self.folder / path.name)
            remove(self.journal)
        remove(self.root)


@contextmanager
def lock_output(host: Host, folder: Path) -> Iterator[None]:
    """Lock an output folder. The holder never sees half of a set, even if the last holder was killed."""
    with host.lock(folder / ".rockwheel.lock", f"the output folder {folder}"):
        _Transaction(folder).roll_back()
        try:
            yield
        finally:
            _Transaction(folder).roll_back()


def publish_wheels(
    host: Host, wheels: Sequence[Verified], folder: Path, command: Command = "build", *, replace: bool = False
) -> list[Path]:
    """Copy the wheels into the folder, and return their paths there in the order given.

    Unless `replace` is set, raise RefusedError rather than destroy a wheel that is not the command's own.
    """
    sources = [verified.wheel for verified in wheels]
    with lock_output(host, folder):
        changed = [verified for verified in wheels if not _has_same_bytes(folder, verified)]
        if not replace:
            _refuse_to_destroy(command, sources, changed, folder)
        transaction = _Transaction(folder)
        transaction.begin()
        arriving: list[str] = []
        # A host wheel arrives last and leaves first, since nothing installs without it.
        for verified in sorted(wheels, key=lambda verified: not is_device_wheel(verified.wheel)):
            arriving += _stage_wheel(verified, transaction, changed=verified in changed)
        leaving = arriving[::-1]
        for wheel in superseded_wheels(sources, folder):
            leaving += [wheel.name, report_path(wheel).name]
        symbol_updates = [_stage_symbols(verified, transaction) for verified in wheels]
        transaction.commit(arriving, leaving)
        for update in symbol_updates:
            update.apply()
    for verified in changed:
        indexed = index_copy(folder, verified.wheel)
        if indexed.is_file() and sha256(indexed) != verified.sha256:
            host.progress.warn(
                f"The index has published {indexed.name} with other bytes, so it will refuse this one."
            )
    return [folder / wheel.name for wheel in sources]


def _has_same_bytes(folder: Path, verified: Verified) -> bool:
    published = folder / verified.wheel.name
    if not published.is_file():
        return False
    if verified.quick_digest:
        return content_digest(published) == verified.quick_digest
    return sha256(published) == verified.sha256


def _refuse_to_destroy(
    command: Command, sources: Sequence[Path], changed: Sequence[Verified], folder: Path
) -> None:
    """Raise RefusedError if publishing would overwrite or remove a wheel that needs --replace."""
    destinations = {folder / verified.wheel.name: verified.sha256 for verified in changed}
    overwritten = {path: new_sha256 for path, new_sha256 in destinations.items() if path.is_file()}
    refusals = refused_replacements(command, sources, overwritten, folder)
    if refusals:
        raise RefusedError(refusals)


def _stage_wheel(verified: Verified, transaction: _Transaction, *, changed: bool) -> list[str]:
    """Stage the report and the wheel, each unless the folder has it already. Return the staged names."""
    published = transaction.folder / verified.wheel.name
    staged = transaction.new / verified.wheel.name
    # Through a link, a write to the work folder would change what is published.
    needs_copy = changed or published.is_symlink() or published.stat().st_nlink > 1
    if needs_copy:
        copy_verified(verified.wheel, staged, verified.sha256)
    document = {
        **verified.report,
        "output_folder_id": output_folder_id(transaction.folder),
        "symbol_files": sorted(file.name for file in verified.symbol_files),
    }
    report = report_bytes(staged if needs_copy else published, verified.sha256, document)
    names = []
    if not report_path(published).is_file() or report_path(published).read_bytes() != report:
        report_path(staged).write_bytes(report)
        names.append(report_path(staged).name)
    if needs_copy:
        names.append(staged.name)
    return names


@dataclass(frozen=True)
class _SymbolUpdate:
    """The changes to one wheel's `.symbols` folder, which wait until the wheel itself is in place."""

    folder: Path
    staged_files: Sequence[Path]
    outdated_files: Sequence[Path]

    def apply(self) -> None:
        for file in self.outdated_files:
            remove(file)
        for file in self.staged_files:
            self.folder.mkdir(exist_ok=True)
            rename_over(file, self.folder / file.name)
        if self.outdated_files:
            with suppress(OSError):  # The folder stays if it still holds a file.
                self.folder.rmdir()


def _stage_symbols(verified: Verified, transaction: _Transaction) -> _SymbolUpdate:
    """Stage the symbol files that changed, and list those that only the replaced wheel had."""
    published = transaction.folder / verified.wheel.name
    folder = symbols_folder(published)
    staging_folder = transaction.root / folder.name
    staged_files = []
    for file in verified.symbol_files:
        if size_and_time(file) != size_and_time(folder / file.name):
            staging_folder.mkdir(exist_ok=True)
            staged_files.append(Path(shutil.copy2(file, staging_folder / file.name)))
    old_report = read_report_file(report_path(published))
    old_names = set(old_report.symbol_files if old_report else ())
    outdated_names = old_names - {file.name for file in verified.symbol_files}
    outdated_files = [file for file in folder.glob("*.pdb") if file.name in outdated_names]
    return _SymbolUpdate(folder, staged_files, outdated_files)


def copy_verified(wheel: Path, copy: Path, expected_sha256: str) -> None:
    """Copy a wheel through to the disk, and raise HostError unless the copied bytes have the expected hash."""
    digest = hashlib.sha256()
    with wheel.open("rb") as source, copy.open("wb") as target:
        while block := source.read(1 << 20):
            digest.update(block)
            target.write(block)
        target.flush()
        os.fsync(target.fileno())
    if digest.hexdigest() != expected_sha256:
        raise HostError(f"{wheel} changed after it was verified.", "Delete it, and run the command again.")


def warn_of_higher_versions(wheel: Path, folder: Path) -> Iterator[Finding]:
    """Yield a warning for each wheel in the folder that pip would prefer to this one (TheRock#7183)."""
    new = parse_name(wheel)
    for other in map(parse_name, wheels_in(folder)):
        if other.name == new.name and other.tags & new.tags and other.version > new.version:
            yield Finding(
                "version-sorts-lower",
                "warning",
                wheel.name,
                str(other.version),
                f"{new.version} sorts below {other.version}, which is in {folder}, so pip will choose that one.",
                "Remove the other wheel, or pass a --version-suffix that sorts higher. Words compare as text.",
            )
