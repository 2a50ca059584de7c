"""Each source file's GPU code is for the targets that were asked for, and is what its label says."""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.formats.wheels.device_wheels import device_project, host_project, is_device_project
from rockwheel.verification.gpu.code import bundle_lacks, runs_on, targets_by_file
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet, some


def check(wheels: WheelSet) -> Results:
    wheel, wanted = wheels.wheel, wheels.expect.targets
    for binary in wheels.binaries:
        for label, actual in binary.gpu.mislabelled:
            message = f"{binary.path} has {actual} under the label {label}."
            fix = "Compile HIP files with clang++: given /Fo, clang-cl puts the last target's code under every label."
            yield Finding("missing-gpu-target", "error", binary.path, label, message, fix)
        is_bare = not (binary.gpu.bundles or binary.gpu.split)
        imports = binary.linkage.imports if binary.linkage and is_bare else ()
        for target in wanted if any("__hipRegisterFatBinary" in each.symbols for each in imports) else ():
            message = f"{binary.path} registers GPU code with HIP, and has none."
            yield Finding("missing-gpu-target", "error", binary.path, target, message, _build(target))
    holders = targets_by_file(wheels)
    if is_device_project(wheel.name.name):
        # It has one target or family by design. Its host answers for the whole set.
        codes = [code for codes in holders.values() for code in codes]
        has_host = any(other.name.name == host_project(wheel.name.name) for other in wheels.others)
        if has_host or not codes or any(runs_on(code, target) for code in codes for target in wanted):
            return
    if not all(holders.values()):
        needed = some([_device_wheel(wheels, target) for target in wanted or ("gfxN",)])
        yield Skipped("gpu-targets", f"the GPU code is in device wheels; {wheels.how_to_add(needed)}")
    elif holders and not wanted:
        yield Skipped("gpu-targets", "no --arch given, so the targets are only listed")
    for target in wanted if not holders else ():
        message = f"{wheel.label} has no AMD GPU code at all, so none for {target}."
        fix = f"{_build(target)} A project without kernels needs `gpu-code = false` in its recipe."
        fix = _another_build(wheels, target) or fix
        yield Finding("missing-gpu-target", "error", wheel.path.name, target, message, fix, cause="no code")
    for path, present in holders.items():
        if present and wanted:
            yield from _compare(wheels, path, present)


def _compare(wheels: WheelSet, path: str, present: tuple[str, ...]) -> Results:
    wanted = wheels.expect.targets
    gpu = wheels.wheel.binary(path).gpu if path in wheels.wheel.files else None
    for target in wanted:
        fix = _another_build(wheels, target) or _build(target)
        if not any(runs_on(code, target) for code in present):
            message = f"{path} has no code for {target}, only for {some(present, 20)}."
            if gpu and gpu.split:
                fix = wheels.device_fix(target) or f"Add {_device_wheel(wheels, target)} with --with."
            yield Finding("missing-gpu-target", "error", path, target, message, fix)
        elif gpu and (lacking := [bundle for bundle in gpu.bundles if bundle_lacks(bundle, target)]):
            others = some(sorted({code for bundle in lacking for code in bundle}), 20)
            message = (
                f"{len(lacking)} of the {len(gpu.bundles)} source files in {path} have no code for {target}, "
                f"only for {others}."
            )
            fix = "Find the files or targets that CMake gives their own --offload-arch or HIP_ARCHITECTURES."
            yield Finding("missing-gpu-target", "error", path, target, message, fix)
    for code in present if not wheels.environment else ():
        if not any(runs_on(code, target) for target in wanted):
            message = f"{path} has code for {code}, which was not asked for."
            fix = f"Add {code} to --arch, or rebuild from a clean folder without it."
            yield Finding("extra-gpu-target", "warning", path, code, message, fix, cause="code")


def _device_wheel(wheels: WheelSet, target: str) -> str:
    return device_project(wheels.wheel.name.name, processor(target)).replace("-", "_").replace("gfxn", "gfxN")


def _another_build(wheels: WheelSet, target: str) -> UserFix | None:
    if not wheels.environment:
        return None
    command = wheels.environment.pip(f"install --force-reinstall --index-url URL {wheels.wheel.name.name}")
    return UserFix(f"Run `{command}`, with the URL of an index of ROCm builds for {target}.")


def _build(target: str) -> str:
    return f"Build it with {target} among the targets."
