"""Traces how a wheel's binaries and required files got into it: by an install rule, or by some other way."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import ShippedBy, ShippedFile
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.wheel_set import Expectations, WheelSet

if TYPE_CHECKING:
    from rockwheel.verification.provenance import Provenance


@dataclass(frozen=True)
class Shipment:
    """This holds the files that a report lists, and what the check of their install rules found."""

    binaries: tuple[ShippedFile, ...]
    required: tuple[ShippedFile, ...]
    results: tuple[Finding | Skipped, ...]


def required_paths(wheels: WheelSet) -> tuple[str, ...]:
    """Return the installed paths that must be in the wheel, and that an install rule must have shipped."""
    wheel, expect = wheels.wheel, wheels.expect
    if expect.required is not None:
        return expect.required
    if expect.build_dir is None:
        return ()
    paths = [binary.path for binary in wheels.binaries if binary.is_library and not binary.is_extension]
    if wheel.rocm_init:
        paths.append(wheel.rocm_init.path)
    return tuple(map(installed_path, paths))


def trace_shipment(wheels: WheelSet) -> Shipment:
    """Return how each file was shipped, with an error for each required file that no install rule shipped."""
    wheel = wheels.wheel
    provenance = _read_provenance(wheels.expect)

    def shipped_by(path: str) -> ShippedBy:
        return provenance.shipped_by(installed_path(path)) if provenance else ShippedBy()

    results: list[Finding | Skipped] = [] if provenance else [Skipped("provenance", "no build folder given")]
    required = []
    for path in required_paths(wheels):
        files = wheel.under(path)
        if not files:  # check_required_files reports it
            continue
        ways = [shipped_by(file) for file in files]
        # A folder counts as shipped by a rule only if all of its files were.
        way = next((way for way in ways if way.kind != "install-rule"), ways[0])
        required.append(ShippedFile(path, "" if path.endswith("/") else wheel.sha256(files[0]), way))
        if provenance and way.kind != "install-rule":
            results.append(provenance.refusal(path, way))
    paths = (binary.path for binary in wheels.binaries)
    binaries = tuple(ShippedFile(path, wheel.sha256(path), shipped_by(path)) for path in paths)
    return Shipment(binaries, tuple(required), tuple(results))


def _read_provenance(expect: Expectations) -> "Provenance | None":
    if expect.build_dir is None:
        return None
    from rockwheel.verification.provenance import Provenance  # it is slow to import, and seldom needed

    return Provenance(expect.build_dir, expect.config_settings, expect.build_env)
