"""How a wheel's binaries and required files were shipped."""

from dataclasses import dataclass

from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import ShippedBy, ShippedFile
from rockwheel.formats.wheel import installed_path
from rockwheel.verification.wheel_set import WheelSet


@dataclass(frozen=True)
class Shipment:
    binaries: tuple[ShippedFile, ...]
    required: tuple[ShippedFile, ...]
    results: list[Finding | Skipped]


def required_paths(wheels: WheelSet) -> tuple[str, ...]:
    wheel, expect = wheels.wheel, wheels.expect
    if expect.required is not None or expect.build_dir is None:
        return expect.required or ()
    paths = [binary.path for binary in wheels.binaries if binary.is_library and not binary.is_extension]
    return tuple(map(installed_path, [*paths, wheel.rocm_init.path] if wheel.rocm_init else paths))


def trace(wheels: WheelSet) -> Shipment:
    wheel, expect = wheels.wheel, wheels.expect
    build = None
    results: list[Finding | Skipped] = []
    if expect.build_dir is None:
        results.append(Skipped("provenance", "no build folder given"))
    else:
        from rockwheel.verification.provenance import Provenance

        build = Provenance(expect.build_dir, expect.config_settings, expect.build_env)

    def shipped_by(path: str) -> ShippedBy:
        return build.shipped_by(installed_path(path)) if build else ShippedBy()

    required = []
    for path in required_paths(wheels):
        if files := wheel.under(path):
            # A folder is as good as the worst of its files.
            way = min(map(shipped_by, files), key=lambda way: way.kind == "install-rule")
            required.append(ShippedFile(path, "" if path.endswith("/") else wheel.sha256(files[0]), way))
            if build and way.kind != "install-rule":
                results.append(build.refusal(path, way))
    binaries = (ShippedFile(it.path, wheel.sha256(it.path), shipped_by(it.path)) for it in wheels.binaries)
    return Shipment(tuple(binaries), tuple(required), results)
