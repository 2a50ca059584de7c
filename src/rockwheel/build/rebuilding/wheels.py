"""Finds the wheels that a rebuild is compiled against, and gives its result the form of the wheel it is compared to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import build_number, with_build_number
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME
from rockwheel.formats.wheels.build_record import BuildRecord, Dependency, read_build_record
from rockwheel.formats.wheels.wheel import WheelArchive, parse_name, read_metadata, reading, wheels_in
from rockwheel.release.hotfix import Repin
from rockwheel.release.relabel import find_promotion, relabel_wheel
from rockwheel.release.wheel_sets import is_device_wheel, set_key, suits_python


def find_dependency(dependency: Dependency, original: Path, folders: Iterable[Path]) -> list[Path]:
    """Return the recorded wheel of a dependency and then its device wheels, or nothing if no folder has it."""
    project, tags = canonicalize_name(dependency.project), parse_name(original).tags
    try:
        version = Version(dependency.version)
    except InvalidVersion:
        return []
    # An index keeps each project in a folder of its own, and an output folder each target.
    searched = [original.parent, original.parent.parent / project]
    for folder in folders:
        searched += [folder, *sorted(folder.glob("[!.]*"))]
    for folder in filter(Path.is_dir, searched):
        for wheel in wheels_in(folder):
            name = parse_name(wheel)
            is_candidate = (name.name, name.version) == (project, version) and suits_python(wheel, tags)
            if is_candidate and _recorded_commit(wheel) == dependency.commit:
                same_set = [other for other in wheels_in(folder) if set_key(other) == set_key(wheel)]
                return [wheel, *filter(is_device_wheel, same_set)]
    return []


def _recorded_commit(wheel: Path) -> str | None:
    record = read_build_record(wheel)
    return record.source.commit if record else None


def is_split(wheel: Path) -> bool:
    """Tell whether a wheel is a host wheel or a device wheel."""
    with reading(wheel):
        archive = WheelArchive(wheel)
    return is_device_wheel(wheel) or f"{archive.dist_info}/{MANIFEST_NAME}" in archive.files


def counterpart(original: Path, record: BuildRecord, built_wheels: Sequence[Path], scratch: Path) -> Path:
    """Return the built wheel that stands for the original, relabelled as `promote` or `index` relabelled that."""
    wanted = parse_name(original)
    wheel = next((wheel for wheel in built_wheels if parse_name(wheel).name == wanted.name), None)
    if wheel is None:
        raise UsageError(
            f"The record in {original.name} builds {', '.join(wheel.name for wheel in built_wheels)}, and no {wanted.name}.",
            "That record belongs to another wheel. Download or build this one again.",
        )
    version = parse_name(wheel).version
    if with_build_number(version, 1) != with_build_number(wanted.version, 1):
        try:
            promotion = find_promotion([wheel])
        except UsageError:
            return wheel  # It is no release candidate, so the comparison will show the other version.
        (scratch / "promoted").mkdir()
        wheel = relabel_wheel(wheel, scratch / "promoted", promotion)
    if build_number(wanted.version) > build_number(version):
        (scratch / "repinned").mkdir()
        repin = _RepinTo(wheel, _pinned_wheels(original, record), wanted.version)
        wheel = relabel_wheel(wheel, scratch / "repinned", repin)
    return wheel


@dataclass(frozen=True)
class _RepinTo(Repin):
    """Repins a companion to the version that the index chose for it."""

    chosen: Version

    @property
    def version(self) -> Version:
        return self.chosen


def _pinned_wheels(wheel: Path, record: BuildRecord) -> list[Path]:
    """Return a wheel's name for each recorded dependency, with the version that this wheel pins."""
    projects = {canonicalize_name(dependency.project) for dependency in record.dependencies}
    return [
        Path(f"{requirement.name.replace('-', '_')}-{clause.version}-py3-none-any.whl")
        for requirement in read_metadata(wheel).requires
        for clause in requirement.specifier
        if canonicalize_name(requirement.name) in projects and clause.operator == "=="
    ]


def differing_files(old: Path, new: Path) -> list[str]:
    """Return the members that only one wheel has, or whose content differs. RECORD merely repeats those."""
    before, after = _checksums(old), _checksums(new)
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return [name for name in names if not name.endswith(".dist-info/RECORD")] or names


def _checksums(wheel: Path) -> dict[str, tuple[int, int]]:
    with reading(wheel):
        return {name: (entry.file_size, entry.CRC) for name, entry in WheelArchive(wheel).files.items()}
