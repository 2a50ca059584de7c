"""What the checks of a split set read: the host's wrappers and manifest, and the device wheels' archives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, TypeVar
from weakref import WeakKeyDictionary

from rockwheel.core.targets import processor
from rockwheel.formats import kpack
from rockwheel.formats.code_objects import elf_target, mismatch
from rockwheel.formats.device_wheels import host_project, is_device_project
from rockwheel.formats.errors import FormatError
from rockwheel.formats.kpack_binary import SPLIT_MAGIC, Marker, read_marker, read_wrappers
from rockwheel.formats.pe import Image
from rockwheel.formats.span import Span, spooled
from rockwheel.formats.split_manifest import MANIFEST_NAME, SplitManifest
from rockwheel.verification.distribution import Distribution
from rockwheel.verification.gpu_code import runs_on
from rockwheel.verification.wheel_set import WheelSet

Value = TypeVar("Value")
_MAX_MANIFEST_BYTES = 16 << 20


@dataclass(frozen=True)
class SplitBinary:
    markers: tuple[Marker, ...] = ()
    """For each wrapper, in order."""
    fault: str | None = None


@dataclass(frozen=True)
class ArchiveIndex:
    keys: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By each target that the archive lists."""
    fault: str | None = None


def _once(read: Callable[[Distribution], Value]) -> Callable[[Distribution], Value]:
    """Every wheel of a set asks for the same files."""
    known: WeakKeyDictionary[Distribution, Value] = WeakKeyDictionary()

    def cached(holder: Distribution) -> Value:
        if holder not in known:
            known[holder] = read(holder)
        return known[holder]

    return cached


def serves_every_card(code: str, target: str) -> bool:
    """Of those that ask for `target`: the code needs no feature that the target leaves open."""
    return runs_on(code, target) and set(code.split(":")[1:]) <= set(target.split(":")[1:])


def host_of(wheels: WheelSet) -> Distribution | None:
    """Of the wheel under check: itself, unless it is a device wheel."""
    name = wheels.wheel.name
    hosts = (it for it in wheels.all if it.kind != "folder" and it.name.name == host_project(name.name))
    return next((it for it in hosts if it.name.version == name.version), None)


def devices_of(wheels: WheelSet, host: Distribution) -> list[Distribution]:
    """The device wheels that are under check with this host. One of another version is a `bad-requirement`."""
    return [
        it
        for it in (wheels.others if wheels.wheel is host else [wheels.wheel])
        if it.kind != "folder"
        and is_device_project(it.name.name)
        and (host_project(it.name.name), it.name.version) == (host.name.name, host.name.version)
    ]


@_once
def manifest(host: Distribution) -> SplitManifest | str | None:
    """Or what is wrong with it. AMD's splitter writes none."""
    path = f"{host.dist_info}/{MANIFEST_NAME}"
    try:
        return SplitManifest.parse(host.read(path, _MAX_MANIFEST_BYTES)) if path in host.files else None
    except FormatError as error:
        return str(error)


@_once
def split_binaries(host: Distribution) -> dict[str, SplitBinary]:
    found = {}
    for binary in host.binaries:
        if binary.gpu.split:
            with host.open(binary.path) as file:
                try:
                    found[binary.path] = SplitBinary(tuple(_markers(Image(file))))
                except FormatError as error:
                    found[binary.path] = SplitBinary(fault=str(error))
    return found


def _markers(image: Image) -> Iterator[Marker]:
    markers: dict[int, Marker] = {}
    for position, wrapper in enumerate(read_wrappers(image)):
        if (wrapper.magic, wrapper.version) != (SPLIT_MAGIC, 1):
            raise FormatError(f"its wrapper {position} was not converted, so HIP looks for code that is gone")
        if wrapper.number != position:
            raise FormatError(
                f"its wrapper {position} has the number {wrapper.number}, and so another's code"
            )
        if wrapper.points_at not in markers:
            if markers:
                raise FormatError(f"its wrapper {position} does not point at the marker")
            markers[wrapper.points_at] = read_marker(image, wrapper.points_at)
        yield markers[wrapper.points_at]


@_once
def archives(holder: Distribution) -> dict[str, ArchiveIndex]:
    found = {}
    for path in holder.files:
        if path.lower().endswith(".kpack"):
            with holder.open(path) as file:
                try:
                    found[path] = _index(file)
                except FormatError as error:
                    found[path] = ArchiveIndex(fault=str(error))
    return found


def _index(file: IO[bytes]) -> ArchiveIndex:
    archive = kpack.read_archive(file)
    keys: dict[str, set[str]] = {target: set() for target in archive.targets}
    for key, entries in archive.toc.items():
        for target in entries.keys() & keys.keys():
            keys[target].add(key)
    users: dict[kpack.Entry, set[str]] = {}
    for entries in archive.toc.values():
        for target, entry in entries.items():
            users.setdefault(entry, set()).add(target)
    for entry, targets in sorted(users.items()):
        with spooled(archive.blocks(entry)) as code:
            for target in sorted(targets):
                if fault := _wrong_code(target, Span.of(code)):
                    raise FormatError(f"its frame {entry.ordinal} is listed for {target}, and holds {fault}")
    return ArchiveIndex({target: frozenset(found) for target, found in keys.items()})


def _wrong_code(target: str, code: Span) -> str | None:
    """Generic code may stand in for a processor's own."""
    actual, (name, colon, features) = elf_target(code) or "", target.partition(":")
    generic = "-generic" in actual and runs_on(actual, name)
    return mismatch(processor(actual) + colon + features if generic else target, code)
