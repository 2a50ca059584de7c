"""Checks that the wheel has GPU code, attention images and library kernels for the targets that were asked for."""

import posixpath
from collections.abc import Mapping, Sequence

from rockwheel import data
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.formats.wheels.device_wheels import device_project, host_project, is_device_project
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.pytorch import aotriton
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.gpu.code import (
    all_targets,
    any_runs_on,
    bundle_lacks,
    files_at_run_time,
    runs_on,
    targets_by_file,
)
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_MAX_TARGETS_LISTED = 20


def check_bundles(wheels: WheelSet) -> Results:
    """Report GPU code that is not what its label says, and a binary that registers GPU code but has none."""
    for binary in wheels.binaries:
        for label, actual in binary.gpu.mislabelled:
            message = f"{binary.path} has {actual} under the label {label}."
            fix = "Compile HIP files with clang++: given /Fo, clang-cl puts the last target's code under every label."
            yield Finding("missing-gpu-target", "error", binary.path, label, message, fix)
        if _registers_absent_code(binary):
            for target in wheels.expect.targets:
                message = f"{binary.path} registers GPU code with HIP, and has none."
                yield Finding(
                    "missing-gpu-target", "error", binary.path, target, message, _rebuild_fix(target)
                )


def check_targets(wheels: WheelSet) -> Results:
    """Compare the targets of each file's GPU code with those of `--arch`."""
    wheel, wanted = wheels.wheel, wheels.expect.targets
    if _is_exempt_device_wheel(wheels):
        return
    present_by_file = targets_by_file(wheels)
    if not present_by_file:
        for target in wanted:
            message = f"{wheel.label} has no AMD GPU code at all, so none for {target}."
            fix = wheels.rocm_build_fix(target) or (
                f"{_rebuild_fix(target)} A project without kernels needs `gpu-code = false` in its recipe."
            )
            yield Finding(
                "missing-gpu-target", "error", wheel.path.name, target, message, fix, cause="no code"
            )
        return
    if not all(present_by_file.values()):
        device_wheels = short_list([_device_wheel_name(wheels, target) for target in wanted or ("gfxN",)])
        yield Skipped("gpu-targets", f"the GPU code is in device wheels; {wheels.how_to_add(device_wheels)}")
    elif not wanted:
        yield Skipped("gpu-targets", "no --arch given, so the targets are only listed")
    for path, present in present_by_file.items():
        if present and wanted:
            yield from _lacking_targets(wheels, path, present)
            yield from _unwanted_targets(wheels, path, present)


def check_attention_images(wheels: WheelSet) -> Results:
    """Report each target that the wheel has code for, but for which aotriton has no attention images."""
    dll = next(iter(wheels.wheel.named(aotriton.DLL)), None)
    if dll is None:
        return
    if not all(targets_by_file(wheels).values()):
        yield Skipped("attention-images", "the targets are not known: the GPU code is in device wheels")
        return
    present = all_targets(wheels)
    targets = wheels.expect.targets or [
        name for name in data.target_table().targets if any_runs_on(present, name)
    ]
    if not targets:
        yield Skipped("attention-images", "the targets are not known: give --arch")
    families = aotriton.image_folders(files_at_run_time(wheels)).values()
    for target in targets:
        if present and not any_runs_on(present, target):
            continue  # the target has no code either, which is the real cause
        folder = aotriton.images_folder(installed_path(dll), target)
        if folder and not any(aotriton.serves(family, target) for family in families):
            message = f"{aotriton.DLL} has no attention images for {target}: {folder} is absent or empty."
            fix = wheels.device_fix(target) or (
                "Ship that folder, name the wheel that has it with --with, or build without flash attention."
            )
            yield Finding("missing-gpu-target", "error", folder, target, message, fix)


def check_unwanted_attention_images(wheels: WheelSet) -> Results:
    """Warn if a wheel holds attention images for a family of which no target was asked for."""
    wanted = wheels.expect.targets
    if wheels.environment or not wanted:
        return
    for folder, family in sorted(aotriton.image_folders(map(installed_path, wheels.wheel.files)).items()):
        if not any(aotriton.serves(family, target) for target in wanted):
            message = f"{folder} holds attention images for {family}, which was not asked for."
            fix = "Add a target of that family to --arch, or build again with --clean."
            yield Finding("extra-gpu-target", "warning", folder, family, message, fix, cause="images")


def check_library_kernels(wheels: WheelSet) -> Results:
    """Report a library such as rocBLAS that ships without the folder in which it keeps its kernels."""
    kernel_folders: Mapping[str, str] = data.load("gpu_code")["kernel-folders"]
    libraries = {
        binary.name.lower(): binary for binary in wheels.binaries if binary.name.lower() in kernel_folders
    }
    for name, binary in libraries.items():
        # Anywhere will do: a package can name the place in a variable, such as ROCBLAS_TENSILE_LIBPATH.
        if any(f"/{kernel_folders[name]}/" in f"/{path.lower()}" for path in files_at_run_time(wheels)):
            continue
        folder = posixpath.join(posixpath.dirname(installed_path(binary.path)), kernel_folders[name])
        if binary.gpu.split and not wheels.environment:
            yield Skipped("gpu-targets", f"{folder} comes with a device wheel; add one with --with")
            continue
        message = f"{binary.path} has no kernels: there is no {folder}, so its first call will fail."
        fix = wheels.device_fix() or (
            f"Ship {folder} from the same SDK, or require the SDK's packages and leave the DLL out."
        )
        yield Finding("missing-kernels", "error", binary.path, binary.name, message, fix)


def _registers_absent_code(binary: Binary) -> bool:
    """Return whether the binary hands GPU code to HIP at start-up, though it neither holds any nor is split."""
    if binary.gpu.bundles or binary.gpu.split or not binary.linkage:
        return False
    return any("__hipRegisterFatBinary" in wanted.symbols for wanted in binary.linkage.imports)


def _is_exempt_device_wheel(wheels: WheelSet) -> bool:
    """Return whether this is a device wheel that need not have every target, since it has one by design.

    Its host answers for the whole set. Without the host, it is enough that the wheel serves one of the targets.
    """
    project = wheels.wheel.project
    if not is_device_project(project):
        return False
    present = all_targets(wheels)
    has_host = any(other.project == host_project(project) for other in wheels.others)
    return has_host or not present or any(any_runs_on(present, target) for target in wheels.expect.targets)


def _lacking_targets(wheels: WheelSet, path: str, present: Sequence[str]) -> Results:
    """Report each wanted target for which this file, or one of its source files, has no code."""
    gpu = wheels.wheel.binary(path).gpu if path in wheels.wheel.files else None
    bundles = gpu.bundles if gpu else ()
    for target in wheels.expect.targets:
        incomplete = [bundle for bundle in bundles if bundle_lacks(bundle, target)]
        if not any_runs_on(present, target):
            message = f"{path} has no code for {target}, only for {short_list(present, _MAX_TARGETS_LISTED)}."
            if gpu and gpu.split:
                fix = wheels.device_fix(target) or f"Add {_device_wheel_name(wheels, target)} with --with."
            else:
                fix = wheels.rocm_build_fix(target) or _rebuild_fix(target)
            yield Finding("missing-gpu-target", "error", path, target, message, fix)
        elif incomplete:
            their_targets = sorted({built_for for bundle in incomplete for built_for in bundle})
            message = (
                f"{len(incomplete)} of the {len(bundles)} source files in {path} have no code for {target}, "
                f"only for {short_list(their_targets, _MAX_TARGETS_LISTED)}."
            )
            fix = "Find the files or targets that CMake gives their own --offload-arch or HIP_ARCHITECTURES."
            yield Finding("missing-gpu-target", "error", path, target, message, fix)


def _unwanted_targets(wheels: WheelSet, path: str, present: Sequence[str]) -> Results:
    """Warn about code that runs on none of the wanted targets. In an environment, other cards' code is normal."""
    if wheels.environment:
        return
    for built_for in present:
        if not any(runs_on(built_for, target) for target in wheels.expect.targets):
            message = f"{path} has code for {built_for}, which was not asked for."
            fix = f"Add {built_for} to --arch, or rebuild from a clean folder without it."
            yield Finding("extra-gpu-target", "warning", path, built_for, message, fix, cause="code")


def _device_wheel_name(wheels: WheelSet, target: str) -> str:
    """Return how the file name of the wheel's device wheel for a target starts. `gfxN` stands for any target."""
    project = device_project(wheels.wheel.project, processor(target))
    return project.replace("-", "_").replace("gfxn", "gfxN")


def _rebuild_fix(target: str) -> str:
    return f"Build it with {target} among the targets."
