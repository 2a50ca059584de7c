"""Every DLL, extension and Windows program is a readable PE file."""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.pe.image import NO_SIGNATURE
from rockwheel.verification.wheel_set import Results, WheelSet, some


def check(wheels: WheelSet) -> Results:
    # Some packages carry scripts, or other systems' programs, under the name of a Windows one.
    strangers = {it.path for it in wheels.binaries if it.fault == NO_SIGNATURE and not it.is_library}
    for binary in wheels.binaries:
        if binary.fault and binary.path not in strangers:
            message = f"{binary.path} is not a readable Windows binary: {binary.fault}."
            fix = "Build or copy it again. A Git LFS pointer, a link or a half-written file looks like this."
            fix = wheels.reinstall() if wheels.wheel.kind == "installed" else fix
            yield Finding("bad-binary", "error", binary.path, binary.name, message, fix, cause="unreadable")
    if strangers:
        yield Skipped("programs", f"these are not Windows programs: {some(sorted(strangers))}")
