"""Checks that each wrapper of a split binary still leads to its own GPU code, in an archive that HIP will find."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from rockwheel.core.findings import Finding
from rockwheel.core.targets import processor
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.hip_sections import kpack_archive
from rockwheel.formats.gpu.kpack_binary import Marker
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME, SplitManifest
from rockwheel.formats.wheels.device_wheels import device_project, host_project, is_device_project
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.gpu.code import any_runs_on, bundle_lacks
from rockwheel.verification.gpu.split_set import (
    ONE_SPLIT_FIX,
    ArchiveKeys,
    archives,
    devices_of,
    host_of,
    manifest,
    serves_every_card,
    split_binaries,
)
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_SPLIT_AGAIN = "Split the fat wheel again with `rockwheel split`, and change no file afterwards."


def check_archives(wheels: WheelSet) -> Results:
    """Report the first fault of each kpack archive in a device wheel, or in a host wheel and its device wheels."""
    wheel, host = wheels.wheel, host_of(wheels)
    if wheel is host and split_binaries(host):
        holders = [host, *devices_of(wheels, host)]
    elif is_device_project(wheel.project):
        holders = [wheel]
    else:
        return
    for holder in holders:
        for path, keys in archives(holder).items():
            fault = next(_archive_faults(host, holder, path, keys), None)
            if fault:
                message = f"The archive {path} in {holder.label} cannot be used: {fault}."
                yield Finding("bad-kpack", "error", path, path, message, ONE_SPLIT_FIX)


def check_split_binaries(wheels: WheelSet) -> Results:
    """Report each split binary that is damaged, or that differs from what the host wheel's manifest records."""
    markers_by_path = {}
    is_damaged = False
    for path, markers in split_binaries(wheels.wheel).items():
        if isinstance(markers, FormatError):
            is_damaged = True
            yield Finding(
                "bad-split-binary", "error", path, path, f"{path} is split, but {markers}.", _SPLIT_AGAIN
            )
        elif markers:
            markers_by_path[path] = markers
    recorded = manifest(wheels.wheel)
    if isinstance(recorded, FormatError):
        path = f"{wheels.wheel.dist_info}/{MANIFEST_NAME}"
        yield Finding(
            "bad-metadata", "error", path, MANIFEST_NAME, f"Cannot read {path}: {recorded}.", _SPLIT_AGAIN
        )
    elif recorded and not is_damaged:
        yield from _compare_with_manifest(markers_by_path, recorded, wheels.expect.targets)


def _compare_with_manifest(
    markers_by_path: Mapping[str, Sequence[Marker]], recorded: SplitManifest, targets: Sequence[str]
) -> Results:
    """Report a binary whose wrappers have changed in number, or whose source files lacked a wanted target."""
    path_by_kernel_name = {markers[0].kernel_name: path for path, markers in markers_by_path.items()}
    for kernel_name in sorted(path_by_kernel_name.keys() | recorded.bundles.keys()):
        path = path_by_kernel_name.get(kernel_name, kernel_name)
        bundles = recorded.bundles.get(kernel_name, ())
        count = len(markers_by_path.get(path, ()))
        if count != len(bundles):
            message = (
                f"{path} had {len(bundles)} wrappers when it was split, and the wheel has {count} of them."
            )
            yield Finding("bad-split-binary", "error", path, path, message, _SPLIT_AGAIN)
        for target in targets:
            lacking = sum(bundle_lacks(bundle, target) for bundle in bundles if bundle)
            if lacking or not any(any_runs_on(bundle, target) for bundle in bundles):
                message = (
                    f"{lacking or count} of the {count} source files in {path} have no code for {target}."
                )
                fix = f"Compile every GPU source file for {target}, then split again."
                yield Finding("missing-gpu-target", "error", path, target, message, fix)


def _archive_faults(
    host: Distribution | None, holder: Distribution, path: str, keys: ArchiveKeys | FormatError
) -> Iterator[str]:
    """Yield a clause for each reason why HIP could not use this archive."""
    if isinstance(keys, FormatError):
        yield str(keys)
        return
    group_and_target = kpack_archive(path)
    if group_and_target is None:
        yield "the loader looks only for .kpack/<package>_<target>.kpack"
        return
    _, target = group_and_target
    card = processor(target)
    if card not in map(processor, keys):
        yield f"it is named for {card}, and lists {short_list(sorted(keys)) or 'no target'}"
    if is_device_project(holder.project) and holder.project != device_project(
        host_project(holder.project), card
    ):
        yield f"it is for {card}, and the wheel is not"
    if host:
        yield from _disagreements_with_host(host, installed_path(path), target, keys)


def _disagreements_with_host(
    host: Distribution, archive: str, target: str, keys: ArchiveKeys
) -> Iterator[str]:
    """Yield a clause if the host's binaries look for the archive elsewhere, or ask it for other keys than it has."""
    recorded = manifest(host)
    recorded_bundles = recorded.bundles if isinstance(recorded, SplitManifest) else {}
    # This maps each key that the host will ask for to the targets that it had, or to None if no manifest says.
    bundle_by_key: dict[str, Sequence[str] | None] = {}
    for binary, markers in split_binaries(host).items():
        if isinstance(markers, FormatError):
            return  # check_split_binaries reports the cause
        if not markers:
            continue
        searched = markers[0].archives(installed_path(binary), target)
        if archive.lower() in map(str.lower, searched):
            bundles = recorded_bundles.get(markers[0].kernel_name, ())
            for number, marker in enumerate(markers):
                bundle_by_key[marker.key(number)] = bundles[number] if number < len(bundles) else None
        elif posixpath.basename(archive) in map(posixpath.basename, searched):
            yield f"{binary} looks for it at {searched[0]}"
    if not bundle_by_key:
        yield f"no binary of {host.label} looks for it"
    for listed_target, present in keys.items():
        needed = {key for key, bundle in bundle_by_key.items() if _had_code_for(bundle, listed_target)}
        if missing := sorted(needed - present.keys()):
            yield f"it has no {listed_target} code for {short_list(missing)}, so that is lost or under another number"
        if spare := sorted(present.keys() - needed):
            yield f"it has {listed_target} code for {short_list(spare)}, which the host wheel does not ask for"


def _had_code_for(bundle: Sequence[str] | None, target: str) -> bool:
    """Return whether a source file had code for the target before the split. An unknown one is taken to have had."""
    return bundle is None or any(serves_every_card(built_for, target) for built_for in bundle)
