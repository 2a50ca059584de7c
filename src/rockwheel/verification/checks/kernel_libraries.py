"""A library that keeps its kernels in a folder beside it has that folder."""

import posixpath

from rockwheel import data
from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.gpu.code import files_at_run_time
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    folders = data.load("gpu_code")["kernel-folders"]
    holders = [binary for binary in wheels.binaries if binary.name.lower() in folders]
    files = files_at_run_time(wheels) if holders else []
    for name, binary in {it.name.lower(): it for it in holders}.items():
        # Anywhere will do: a package can name the place in a variable, such as ROCBLAS_TENSILE_LIBPATH.
        if any(f"/{folders[name]}/" in f"/{path.lower()}" for path in files):
            continue
        folder = posixpath.join(posixpath.dirname(installed_path(binary.path)), folders[name])
        if binary.gpu.split and not wheels.environment:
            yield Skipped("gpu-targets", f"{folder} comes with a device wheel; add one with --with")
        else:
            message = f"{binary.path} has no kernels: there is no {folder}, so its first call will fail."
            fix = f"Ship {folder} from the same SDK, or require the SDK's packages and leave the DLL out."
            fix = wheels.device_fix() or fix
            yield Finding("missing-kernels", "error", binary.path, binary.name, message, fix)
