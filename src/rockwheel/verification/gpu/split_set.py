"""Reads the parts of a split set: the host wheel's binaries and manifest, and the device wheels' archives.

A split binary has one wrapper for each source file, through which HIP finds that file's GPU code. Each wrapper
points at the binary's marker, which says where the archives are. docs/split.md describes the format.

A reader here returns the FormatError for a damaged part and does not raise it, since that becomes a finding.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import IO, TypeVar
from weakref import WeakKeyDictionary

from rockwheel.core.targets import processor
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu import kpack
from rockwheel.formats.gpu.code_objects import elf_target, mismatch
from rockwheel.formats.gpu.kernels import kernel_names
from rockwheel.formats.gpu.kpack_binary import SPLIT_MAGIC, Marker, read_marker, read_wrappers
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME, SplitManifest
from rockwheel.formats.gpu.zstd_stream import UNPACKING_THREADS
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.gpu.code import runs_on
from rockwheel.verification.wheel_set import WheelSet

Value = TypeVar("Value")
ONE_SPLIT_FIX = "Take the host wheel and its device wheels from one run of `rockwheel split`."
_MAX_MANIFEST_BYTES = 16 << 20

ArchiveKeys = Mapping[str, Mapping[str, Sequence[str]]]
"""This maps each target of an archive to the keys of the wrappers that it has code for, and each key to its kernels."""


def _read_once(read: Callable[[Distribution], Value]) -> Callable[[Distribution], Value]:
    """Remember a reader's result for as long as the distribution lives. Every wheel of a set asks for it."""
    results: WeakKeyDictionary[Distribution, Value] = WeakKeyDictionary()

    @wraps(read)
    def remembered(distribution: Distribution) -> Value:
        if distribution not in results:
            results[distribution] = read(distribution)
        return results[distribution]

    return remembered


def serves_every_card(built_for: str, target: str) -> bool:
    """Return whether the code runs on every card of the target: it needs no feature that the target leaves open."""
    return runs_on(built_for, target) and set(built_for.split(":")[1:]) <= set(target.split(":")[1:])


def host_of(wheels: WheelSet) -> Distribution | None:
    """Return the host wheel of the device wheel under check, or None if it is absent. Any other wheel is its own."""
    return next((candidate for candidate in wheels.all if _belongs_to(wheels.wheel, candidate)), None)


def devices_of(wheels: WheelSet, host: Distribution) -> list[Distribution]:
    """Return the device wheels to check against this host: all of them for the host, and for a device wheel itself."""
    candidates = wheels.others if wheels.wheel is host else [wheels.wheel]
    return [wheel for wheel in candidates if is_device_project(wheel.project) and _belongs_to(wheel, host)]


def _belongs_to(wheel: Distribution, host: Distribution) -> bool:
    """Return whether the wheel is this host or one of its device wheels. Another version is a `bad-requirement`."""
    return host_project(wheel.project) == host.project and wheel.name.version == host.name.version


@_read_once
def manifest(host: Distribution) -> SplitManifest | FormatError | None:
    """Return what the host wheel records of its split, or None if there is no record, as from AMD's splitter."""
    path = f"{host.dist_info}/{MANIFEST_NAME}"
    if path not in host.files:
        return None
    try:
        return SplitManifest.parse(host.read(path, _MAX_MANIFEST_BYTES))
    except FormatError as error:
        return FormatError(str(error))


@_read_once
def split_binaries(host: Distribution) -> dict[str, list[Marker] | FormatError]:
    """Map the path of each split binary to the marker of each of its wrappers, in order."""
    paths = (binary.path for binary in host.binaries if binary.gpu.split)
    return {path: _parse(host, path, _read_markers) for path in paths}


@_read_once
def archives(holder: Distribution) -> dict[str, ArchiveKeys | FormatError]:
    """Map the path of each kpack archive to its keys."""
    paths = (path for path in holder.files if path.lower().endswith(".kpack"))
    return {path: _parse(holder, path, _read_keys) for path in paths}


def _parse(holder: Distribution, path: str, parser: Callable[[IO[bytes]], Value]) -> Value | FormatError:
    with holder.open(path) as file:
        try:
            return parser(file)
        except FormatError as error:
            return FormatError(str(error))  # the original's traceback would keep the distribution alive


def _read_markers(file: IO[bytes]) -> list[Marker]:
    """Return the marker once for each wrapper. Raise FormatError unless all are converted and numbered in order."""
    image = Image(file)
    wrappers = list(read_wrappers(image))
    if not wrappers:
        return []
    for index, wrapper in enumerate(wrappers):
        if (wrapper.magic, wrapper.version) != (SPLIT_MAGIC, 1):
            raise FormatError(f"its wrapper {index} was not converted, so HIP looks for code that is gone")
        if wrapper.number != index:
            raise FormatError(f"its wrapper {index} has the number {wrapper.number}, and so another's code")
        if wrapper.points_at != wrappers[0].points_at:
            raise FormatError(f"its wrapper {index} does not point at the marker")
    marker = read_marker(image, wrappers[0].points_at)
    return [marker for _ in wrappers]


def _read_keys(file: IO[bytes]) -> ArchiveKeys:
    """Return an archive's keys by target. Raise FormatError if a frame holds other code than it is listed for."""
    archive = kpack.read_archive(file)
    targets_by_frame = defaultdict(set)
    for entries in archive.toc.values():
        for target, frame in entries.items():
            targets_by_frame[frame].add(target)
    frames = sorted(targets_by_frame)
    with ThreadPoolExecutor(UNPACKING_THREADS) as pool:
        names = pool.map(lambda frame: _read_frame(archive, frame, targets_by_frame[frame]), frames)
        kernels = dict(zip(frames, names, strict=True))
    return {
        target: {key: kernels[entries[target]] for key, entries in archive.toc.items() if target in entries}
        for target in archive.targets
    }


def _read_frame(archive: kpack.Archive, frame: kpack.Entry, targets: set[str]) -> tuple[str, ...]:
    """Return the kernels of a frame, after checking that its code serves these targets."""
    with archive.code(frame) as code:
        for target in sorted(targets):
            if content := _unfit_content(target, code):
                raise FormatError(f"its frame {frame.ordinal} is listed for {target}, and holds {content}")
        # Every target has the same long names, so they share one copy.
        return tuple(map(sys.intern, kernel_names(code))) if elf_target(code) else ()


def _unfit_content(target: str, code: Span) -> str | None:
    """Describe a code object that does not serve the target, or return None. Generic code may stand in."""
    built_for = elf_target(code) or ""
    wanted_processor, colon, features = target.partition(":")
    if "-generic" in built_for and runs_on(built_for, wanted_processor):
        return mismatch(processor(built_for) + colon + features, code)
    return mismatch(target, code)
