"""The GPU code is for the targets that were asked for."""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.verification.evidence import Evidence, Results, some
from rockwheel.verification.gpu_code import runs_on, targets_by_file


def check(evidence: Evidence) -> Results:
    inventory, wanted = evidence.inventory, evidence.expect.targets
    holders = targets_by_file(evidence)
    split = {binary.member.path for binary in inventory.binaries if binary.gpu.split}

    def device_wheel(target: str) -> str:
        return f"amd_{inventory.name.name.replace('-', '_')}_device_{processor(target)}"

    if not all(holders.values()):
        wheels = some([device_wheel(target) for target in wanted or ("gfxN",)])
        yield Skipped(
            "gpu-targets", f"the GPU code was split off into device wheels; add {wheels} with --with"
        )
    elif holders and not wanted:
        yield Skipped("gpu-targets", "no --arch given, so the targets are only listed")
    if not holders:
        for target in wanted:
            message = f"The wheel has no GPU code at all, so none for {target}."
            fix = f"{_build(target)} A project without kernels needs `gpu-code = false` in its recipe."
            yield Finding("missing-gpu-target", "error", inventory.path.name, target, message, fix)
    for path, present in holders.items():
        if not (present and wanted):
            continue
        for target in wanted:
            if not any(runs_on(code, target) for code in present):
                message = f"{path} has no code for {target}, only for {some(present, 20)}."
                fix = f"Add {device_wheel(target)} with --with." if path in split else _build(target)
                yield Finding("missing-gpu-target", "error", path, target, message, fix)
        for code in present:
            if not any(runs_on(code, target) for target in wanted):
                message = f"{path} has code for {code}, which was not asked for."
                fix = f"Add {code} to --arch, or rebuild from a clean folder without it."
                yield Finding("extra-gpu-target", "warning", path, code, message, fix)


def _build(target: str) -> str:
    return f"Build with {target} among the targets (--arch, or PYTORCH_ROCM_ARCH)."
