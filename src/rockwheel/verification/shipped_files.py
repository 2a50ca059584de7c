"""How a wheel's binaries and required files were shipped."""

from rockwheel.core.findings import Skipped
from rockwheel.core.report import ShippedBy, ShippedFile, WheelReport
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.wheel_set import WheelSet


def required_paths(wheels: WheelSet) -> tuple[str, ...]:
    wheel, expect = wheels.wheel, wheels.expect
    if expect.required is not None or expect.build_dir is None:
        return expect.required or ()
    paths = [binary.path for binary in wheels.binaries if binary.is_library and not binary.is_extension]
    return tuple(map(installed_path, [*paths, wheel.rocm_init.path] if wheel.rocm_init else paths))


def trace(wheels: WheelSet) -> WheelReport:
    """That part of the report."""
    wheel, expect, build = wheels.wheel, wheels.expect, None
    if expect.build_dir:
        from rockwheel.verification.provenance import Provenance

        build = Provenance(expect.build_dir, expect.config_settings, expect.build_env)

    def shipped_by(path: str) -> ShippedBy:
        return build.shipped_by(installed_path(path)) if build else ShippedBy()

    required, refusals = [], []
    for path in required_paths(wheels):
        if files := wheel.under(path):
            # A folder is as good as the worst of its files.
            way = min(map(shipped_by, files), key=lambda way: way.kind == "install-rule")
            required.append(ShippedFile(path, "" if path.endswith("/") else wheel.sha256(files[0]), way))
            if build and way.kind != "install-rule":
                refusals.append(build.refusal(path, way))
    binaries = (ShippedFile(it.path, wheel.sha256(it.path), shipped_by(it.path)) for it in wheels.binaries)
    skipped = () if build else (Skipped("provenance", "no build folder given"),)
    return WheelReport(str(wheel.path), (), skipped, tuple(refusals), tuple(binaries), tuple(required))
