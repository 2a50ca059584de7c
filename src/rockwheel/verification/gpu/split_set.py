"""What the checks of a split set read: the host's wrappers and manifest, and the device wheels' archives."""

from collections.abc import Callable, Mapping, Set
from itertools import groupby
from typing import IO, TypeVar
from weakref import WeakKeyDictionary

from rockwheel.core.targets import processor
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu import kpack
from rockwheel.formats.gpu.code_objects import elf_target, mismatch
from rockwheel.formats.gpu.kpack_binary import SPLIT_MAGIC, Marker, read_marker, read_wrappers
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME, SplitManifest
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span, spooled
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.gpu.code import runs_on
from rockwheel.verification.wheel_set import WheelSet

Value = TypeVar("Value")
_MAX_MANIFEST_BYTES = 16 << 20

ArchiveKeys = Mapping[str, Set[str]]
"""By each target that the archive lists."""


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
    hosts = (it for it in wheels.all if it.name.name == host_project(name.name))
    return next((it for it in hosts if it.name.version == name.version), None)


def devices_of(wheels: WheelSet, host: Distribution) -> list[Distribution]:
    """The device wheels that are under check with this host. One of another version is a `bad-requirement`."""
    return [
        it
        for it in (wheels.others if wheels.wheel is host else [wheels.wheel])
        if is_device_project(it.name.name)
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
def split_binaries(host: Distribution) -> dict[str, list[Marker] | str]:
    """For each, the markers of its wrappers in order, or what is wrong with it."""
    return {it.path: _parse(host, it.path, _markers) for it in host.binaries if it.gpu.split}


@_once
def archives(holder: Distribution) -> dict[str, ArchiveKeys | str]:
    return {path: _parse(holder, path, _keys) for path in holder.files if path.lower().endswith(".kpack")}


def _parse(holder: Distribution, path: str, parser: Callable[[IO[bytes]], Value]) -> Value | str:
    with holder.open(path) as file:
        try:
            return parser(file)
        except FormatError as error:
            return str(error)


def _markers(file: IO[bytes]) -> list[Marker]:
    image = Image(file)
    wrappers = list(read_wrappers(image))
    for place, wrapper in enumerate(wrappers):
        if (wrapper.magic, wrapper.version) != (SPLIT_MAGIC, 1):
            raise FormatError(f"its wrapper {place} was not converted, so HIP looks for code that is gone")
        if wrapper.number != place:
            raise FormatError(f"its wrapper {place} has the number {wrapper.number}, and so another's code")
        if wrapper.points_at != wrappers[0].points_at:
            raise FormatError(f"its wrapper {place} does not point at the marker")
    return [read_marker(image, wrappers[0].points_at)] * len(wrappers) if wrappers else []


def _keys(file: IO[bytes]) -> ArchiveKeys:
    archive = kpack.read_archive(file)
    frames = {(entry, target) for entries in archive.toc.values() for target, entry in entries.items()}
    for entry, uses in groupby(sorted(frames), key=lambda frame: frame[0]):
        with spooled(archive.blocks(entry)) as code:
            for _, target in uses:
                if fault := _wrong_code(target, Span.of(code)):
                    raise FormatError(f"its frame {entry.ordinal} is listed for {target}, and holds {fault}")
    return {it: {key for key, entries in archive.toc.items() if it in entries} for it in archive.targets}


def _wrong_code(target: str, code: Span) -> str | None:
    """Generic code may stand in for a processor's own."""
    actual, (name, colon, features) = elf_target(code) or "", target.partition(":")
    generic = "-generic" in actual and runs_on(actual, name)
    return mismatch(processor(actual) + colon + features if generic else target, code)
