"""Each kpack archive is valid, lies where the host looks, and has the code of each of the host's wrappers."""

import posixpath
from collections.abc import Iterator, Sequence

from rockwheel.core.findings import Finding
from rockwheel.core.targets import processor
from rockwheel.formats.gpu.hip_sections import kpack_archive
from rockwheel.formats.gpu.split_manifest import SplitManifest
from rockwheel.formats.wheels.device_wheels import device_project, host_project, is_device_project
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.gpu.split_set import (
    ArchiveKeys,
    archives,
    devices_of,
    host_of,
    manifest,
    serves_every_card,
    split_binaries,
)
from rockwheel.verification.wheel_set import Results, WheelSet, some

_FIX = "Take the host wheel and its device wheels from one run of `rockwheel split`."


def check(wheels: WheelSet) -> Results:
    host, own = host_of(wheels), wheels.wheel
    holders = [own] if is_device_project(own.name.name) else []
    if own is host and split_binaries(host):
        holders = [host, *devices_of(wheels, host)]
    for holder in holders:
        for path, index in archives(holder).items():
            fault = index if isinstance(index, str) else next(_faults(host, holder, path, index), None)
            if fault:
                message = f"{path} in {holder.label} cannot serve: {fault}."
                yield Finding("bad-kpack", "error", path, path, message, _FIX)


def _target(path: str) -> str:
    """That the loader would look here for."""
    named = kpack_archive(f".kpack/{posixpath.basename(path)}")
    return named[1] if named else ""


def _faults(host: Distribution | None, holder: Distribution, path: str, index: ArchiveKeys) -> Iterator[str]:
    name, target = holder.name.name, processor(_target(path))
    if not kpack_archive(path):
        yield "the loader looks only for .kpack/<package>_<target>.kpack"
    if target not in map(processor, index):
        yield f"it is named for {target}, and lists {some(sorted(index)) or 'no target'}"
    if is_device_project(name) and name != device_project(host_project(name), target):
        yield f"it is for {target}, and the wheel is not"
    if host:
        yield from _unfit(host, installed_path(path), index)


def _unfit(host: Distribution, path: str, index: ArchiveKeys) -> Iterator[str]:
    recorded = manifest(host)
    bundles = recorded.bundles if isinstance(recorded, SplitManifest) else {}
    wrappers: dict[str, Sequence[str] | None] = {}
    for place, markers in split_binaries(host).items():
        if isinstance(markers, str):
            return  # `bad-split-binary` has the cause
        searched = markers[0].archives(installed_path(place), _target(path)) if markers else ()
        if path.lower() in map(str.lower, searched):
            known = bundles.get(markers[0].kernel_name, ())
            for number, marker in enumerate(markers):
                wrappers[marker.key(number)] = known[number] if number < len(known) else None
        elif searched and posixpath.basename(path) in map(posixpath.basename, searched):
            yield f"{place} looks for it at {searched[0]}"
    if not wrappers:
        yield f"no binary of {host.label} looks for it"
    for target, keys in index.items():
        needed = {
            key
            for key, codes in wrappers.items()
            if codes is None or any(serves_every_card(it, target) for it in codes)
        }
        if missing := sorted(needed - keys):
            yield f"it has no {target} code for {some(missing)}, so that code is lost or under another number"
        if spare := sorted(keys - needed):
            yield f"it has {target} code for {some(spare)}, which the host wheel does not ask for"
