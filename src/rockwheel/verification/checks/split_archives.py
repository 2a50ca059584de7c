"""Each kpack archive is valid, lies where the host looks, and has the code of each of the host's wrappers."""

import posixpath
from collections.abc import Iterator, Sequence

from rockwheel.core.findings import Finding
from rockwheel.core.targets import processor
from rockwheel.formats.device_wheels import device_project, host_project, is_device_project
from rockwheel.formats.hip_sections import kpack_archive
from rockwheel.formats.split_manifest import SplitManifest
from rockwheel.formats.wheel import installed_path
from rockwheel.verification.distribution import Distribution
from rockwheel.verification.split_set import (
    ArchiveIndex,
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
            fault = index.fault or _misplaced(holder, path, index)
            if not fault and host:
                fault = next(_unfit(host, installed_path(path), index), None)
            if fault:
                yield Finding(
                    "bad-kpack", "error", path, path, f"{path} in {holder.label} cannot serve: {fault}.", _FIX
                )


def _target(path: str) -> str:
    """That the loader would look here for."""
    named = kpack_archive(f".kpack/{posixpath.basename(path)}")
    return named[1] if named else ""


def _misplaced(holder: Distribution, path: str, index: ArchiveIndex) -> str | None:
    name, target = holder.name.name, processor(_target(path))
    if not kpack_archive(path):
        return "the loader looks only for .kpack/<package>_<target>.kpack"
    if target not in map(processor, index.keys):
        return f"it is named for {target}, and lists {some(sorted(index.keys)) or 'no target'}"
    if is_device_project(name) and name != device_project(host_project(name), target):
        return f"it is for {target}, and the wheel is not"
    return None


def _unfit(host: Distribution, path: str, index: ArchiveIndex) -> Iterator[str]:
    binaries, recorded = split_binaries(host), manifest(host)
    if any(binary.fault for binary in binaries.values()):
        return  # `bad-split-binary` has the cause
    bundles = recorded.bundles if isinstance(recorded, SplitManifest) else {}
    wrappers: dict[str, Sequence[str] | None] = {}
    for place, binary in binaries.items():
        searched = binary.markers[0].archives(installed_path(place), _target(path)) if binary.markers else ()
        known = bundles.get(binary.markers[0].kernel_name, ()) if searched else ()
        if path.lower() in map(str.lower, searched):
            for number, marker in enumerate(binary.markers):
                wrappers[marker.key(number)] = known[number] if number < len(known) else None
        elif searched and posixpath.basename(path) in map(posixpath.basename, searched):
            yield f"{place} looks for it at {searched[0]}"
    if not wrappers:
        yield f"no binary of {host.label} looks for it"
    for target, keys in index.keys.items():
        needed = {
            key
            for key, codes in wrappers.items()
            if codes is None or any(serves_every_card(it, target) for it in codes)
        }
        if missing := sorted(needed - keys):
            yield f"it has no {target} code for {some(missing)}, so that code is lost or under another number"
        if spare := sorted(keys - needed):
            yield f"it has {target} code for {some(spare)}, which the host wheel does not ask for"
