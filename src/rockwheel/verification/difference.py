"""Works out what changed between two wheels, or between two folders of wheels.

The records here are the JSON of `rockwheel diff`, so the names of their fields are public.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import age
from rockwheel.formats.pe.demangle import readable
from rockwheel.formats.wheels.build_record import BuildRecord, read_build_record
from rockwheel.formats.wheels.record_changes import RecordChange, record_changes
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import Binary, Member
from rockwheel.verification.gpu.code import all_targets
from rockwheel.verification.gpu.kernel_changes import KernelChanges, compare_kernels
from rockwheel.verification.run_checks import read_wheel, run_checks
from rockwheel.verification.wheel_set import Expectations, WheelSet

_VERSIONED_FOLDER = re.compile(r"^([^/-]+)-[^/]+(\.(?:dist-info|data)/)")


@dataclass(frozen=True)
class Delta:
    """A delta lists the names that only the new side has, and those that only the old side has."""

    added: list[str]
    removed: list[str]

    @classmethod
    def between(cls, old: Iterable[str], new: Iterable[str]) -> "Delta":
        before, after = set(old), set(new)
        return cls(added=sorted(after - before), removed=sorted(before - after))

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)


@dataclass(frozen=True)
class WheelSummary:
    """This describes one side of a comparison. Sizes are in bytes."""

    path: str
    version: str
    tags: list[str]
    files: int
    size: int
    unpacked_size: int


@dataclass(frozen=True)
class SizedFile:
    """This is a file that only one of the two wheels has."""

    path: str
    size: int


@dataclass(frozen=True)
class ChangedFile:
    """This is a file that both wheels have, with different content."""

    path: str
    old_size: int
    new_size: int

    @property
    def growth(self) -> int:
        return self.new_size - self.old_size


@dataclass(frozen=True)
class FileChanges:
    """This lists the files that differ between two wheels."""

    added: list[SizedFile]
    removed: list[SizedFile]
    changed: list[ChangedFile]

    @property
    def paths(self) -> list[str]:
        return [file.path for files in (self.added, self.removed, self.changed) for file in files]


@dataclass(frozen=True)
class BinaryChanges:
    """This says how one binary's imported DLLs, exported symbols and GPU targets have changed."""

    path: str
    imports: Delta
    exports: Delta
    gpu_targets: Delta


@dataclass(frozen=True)
class RecordDiff:
    """This says which inputs differ between two builds."""

    changes: list[RecordChange]
    unknown: list[str]
    """Each wheel whose record is absent or unreadable has a sentence here. There are no changes then."""


@dataclass(frozen=True)
class WheelDiff:
    """This is the comparison of two wheels."""

    record: RecordDiff
    old: WheelSummary
    new: WheelSummary
    files: FileChanges
    binaries: list[BinaryChanges]
    gpu_targets: Delta
    kernels: KernelChanges
    requirements: Delta
    errors: Delta
    """Each error that `verify` finds is spelled as `code:subject`."""


@dataclass(frozen=True)
class FolderDiff:
    """This is the comparison of two folders. A wheel without a counterpart is only named."""

    diffs: list[WheelDiff]
    wheels_added: list[str]
    wheels_removed: list[str]


def compare(old_path: Path, new_path: Path) -> WheelDiff:
    """Compare two wheels, and run the checks on both."""
    old = WheelSet(read_wheel(old_path), Expectations())
    new = WheelSet(read_wheel(new_path), Expectations())
    return WheelDiff(
        record=_record_diff(old_path, new_path),
        old=_summary(old.wheel),
        new=_summary(new.wheel),
        files=_file_changes(_members(old.wheel), _members(new.wheel)),
        binaries=_binary_changes(old.wheel, new.wheel),
        gpu_targets=Delta.between(all_targets(old), all_targets(new)),
        kernels=compare_kernels(old.wheel, new.wheel),
        requirements=Delta.between(
            map(str, old.wheel.metadata.requires), map(str, new.wheel.metadata.requires)
        ),
        errors=Delta.between(_errors(old), _errors(new)),
    )


def compare_folders(old: Path, new: Path) -> FolderDiff:
    """Compare each wheel with the one for the same project, Python and target folder on the other side."""
    before, after = _newest_wheels(old), _newest_wheels(new)
    return FolderDiff(
        diffs=[compare(before[key], path) for key, path in after.items() if key in before],
        wheels_added=[str(path) for key, path in after.items() if key not in before],
        wheels_removed=[str(path) for key, path in before.items() if key not in after],
    )


def _newest_wheels(root: Path) -> dict[object, Path]:
    """Return the newest wheel for each target folder, project and tag, in an output folder or else in an index."""
    output_folders = [root, *(path for path in sorted(root.glob("[!.]*")) if path.is_dir())]
    index_folders = [*sorted(root.glob("simple/*")), *sorted(root.glob("*/simple/*"))]
    wheels = [wheel for folder in output_folders for wheel in wheels_in(folder)]
    wheels = wheels or [wheel for folder in index_folders for wheel in wheels_in(folder)]
    if not wheels:
        raise UsageError(f"{root} holds no wheel.", "Give an output folder, or its index.")
    newest: dict[object, Path] = {}
    for wheel in sorted(wheels, key=lambda wheel: age(parse_name(wheel).version)):
        name = parse_name(wheel)
        # An index's own folders are left out, so that it compares with an output folder.
        target_folder = frozenset(wheel.parent.relative_to(root).parts) - {"simple", name.name}
        newest[target_folder, name.name, name.tags] = wheel
    return newest


def _record_diff(old: Path, new: Path) -> RecordDiff:
    """Compare the wheels' build records. The other parts of the comparison do not need them."""
    records: list[BuildRecord] = []
    unknown = []
    for side, wheel in (("old", old), ("new", new)):
        try:
            record = read_build_record(wheel)
        except UsageError as error:
            unknown.append(error.message)
            continue
        if record:
            records.append(record)
        else:
            unknown.append(f"The {side} wheel has no build record.")
    return RecordDiff([] if unknown else record_changes(*records), unknown)


def _summary(wheel: Distribution) -> WheelSummary:
    return WheelSummary(
        path=str(wheel.path),
        version=wheel.metadata.version,
        tags=sorted(map(str, wheel.name.tags)),
        files=len(wheel.files),
        size=wheel.path.stat().st_size,
        unpacked_size=sum(wheel.files.values()),
    )


def _without_version(path: str) -> str:
    """Put `*` for the version in a metadata folder's name, which would otherwise look wholly replaced."""
    return _VERSIONED_FOLDER.sub(r"\1-*\2", path)


def _members(wheel: Distribution) -> dict[str, Member]:
    return {_without_version(path): member for path, member in wheel.members.items()}


def _file_changes(old: Mapping[str, Member], new: Mapping[str, Member]) -> FileChanges:
    changed_paths = (path for path in sorted(old.keys() & new.keys()) if old[path].sha256 != new[path].sha256)
    return FileChanges(
        added=[SizedFile(path, new[path].size) for path in sorted(new.keys() - old.keys())],
        removed=[SizedFile(path, old[path].size) for path in sorted(old.keys() - new.keys())],
        changed=[ChangedFile(path, old[path].size, new[path].size) for path in changed_paths],
    )


def _binary_changes(old: Distribution, new: Distribution) -> list[BinaryChanges]:
    """Return an entry for each binary that differs. One that is new lists its imports, but not all its exports."""
    old_binaries = {_without_version(binary.path): binary for binary in old.binaries}
    entries = []
    for binary in new.binaries:
        path = _without_version(binary.path)
        previous = old_binaries.get(path)
        mangled = Delta.between(_exported_names(previous or binary), _exported_names(binary))
        exports = Delta(list(map(readable, mangled.added)), list(map(readable, mangled.removed)))
        imports = Delta.between(_imported_dlls(previous) if previous else (), _imported_dlls(binary))
        targets = Delta.between(previous.gpu.targets if previous else (), binary.gpu.targets)
        if imports or exports or targets:
            entries.append(BinaryChanges(path, imports, exports, targets))
    return entries


def _imported_dlls(binary: Binary) -> set[str]:
    return {wanted.dll.lower() for wanted in binary.linkage.imports} if binary.linkage else set()


def _exported_names(binary: Binary) -> set[str]:
    return (
        {symbol for symbol in binary.linkage.exports if isinstance(symbol, str)} if binary.linkage else set()
    )


def _errors(wheels: WheelSet) -> list[str]:
    findings = run_checks(wheels).findings
    return [f"{finding.code}:{finding.subject}" for finding in findings if finding.severity == "error"]
