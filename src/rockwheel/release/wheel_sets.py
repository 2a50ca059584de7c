"""A host wheel with its device wheels, or a wheel by itself: what is verified, published and retired as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rockwheel.config.recipes import load_recipes
from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES, parse_name, read_metadata, reading
from rockwheel.release.repack import SourceWheel
from rockwheel.release.reports import StoredReport
from rockwheel.verification.allowances import waive
from rockwheel.verification.run_checks import Expectations, check_wheels


def set_key(wheel: Path) -> tuple[object, ...]:
    name = parse_name(wheel)
    return host_project(name.name), name.version, name.tags


def group_into_sets(wheels: Iterable[Path]) -> list[list[Path]]:
    """Each with its host wheel first."""
    sets: dict[tuple[object, ...], list[Path]] = {}
    for wheel in sorted(wheels, key=lambda wheel: (is_device_project(parse_name(wheel).name), wheel.name)):
        sets.setdefault(set_key(wheel), []).append(wheel)
    return list(sets.values())


def required_wheels(wheel: Path, candidates: Iterable[Path]) -> list[Path]:
    """Of each other project that the wheel requires, the newest candidate that fits."""
    own = parse_name(wheel)
    pins: dict[str, SpecifierSet] = {
        canonicalize_name(each.name): each.specifier for each in read_metadata(wheel).requires
    }
    chosen = {}
    for path in sorted(candidates, key=lambda path: parse_name(path).version):
        other = parse_name(path)
        fits = other.tags & own.tags or any(tag.abi in ("none", "abi3") for tag in other.tags)
        separate = host_project(other.name) != host_project(own.name)
        if fits and separate and other.name in pins and pins[other.name].contains(other.version, True):
            chosen[other.name] = path
    return list(chosen.values())


def verify_set(
    wheels: Sequence[Path],
    reports: Sequence[StoredReport],
    beside: Iterable[Path],
    allow: Sequence[Allowance],
    targets: Sequence[str] = (),
) -> list[WheelReport]:
    """`reports` are the builds', whose targets, allowances and errors still hold. Raises UsageError for damage."""
    name = parse_name(wheels[0])
    if not any(tag.platform in (*PLATFORM_MACHINES, "any") for tag in name.tags):
        return list(map(_check_hashes, wheels))
    allow = (*allow, *(allowance for report in reports for allowance in report.allowances))
    targets = targets or next((report.build.targets for report in reports), ())
    siblings = tuple(required_wheels(wheels[0], beside))
    first, *rest = check_wheels(wheels, Expectations(tuple(targets), siblings, allow=allow))
    findings = first.findings
    if not first.gpu_targets and not _needs_gpu_code(name.name, reports):
        findings = tuple(each for each in findings if each.code != "missing-gpu-target")
    recorded = [each for report in reports for each in report.wheel.findings if each.severity == "error"]
    more = (waive(each, allow) for each in (*_missing_wheels(wheels), *dict.fromkeys(recorded)))
    return [replace(first, findings=(*more, *findings)), *rest]


def _needs_gpu_code(project: str, reports: Sequence[StoredReport]) -> bool:
    if reports:
        return any(report.wheel.gpu_targets for report in reports)
    recipe = load_recipes().get(project)
    return bool(recipe and recipe.gpu_code)


def _check_hashes(wheel: Path) -> WheelReport:
    with reading(wheel):
        source = SourceWheel(wheel)
        for name in source.entries:
            source.unpack(name)
    return WheelReport(str(wheel), skipped=(Skipped("binaries", "the wheel is not for Windows"),))


def _missing_wheels(wheels: Sequence[Path]) -> Iterator[Finding]:
    present = {parse_name(wheel).name for wheel in wheels}
    project = host_project(parse_name(wheels[0]).name)
    required = {canonicalize_name(each.name) for wheel in wheels for each in read_metadata(wheel).requires}
    for name in sorted({project, *(each for each in required if host_project(each) == project)} - present):
        message = f"{wheels[0].name} is of a split set, whose wheel of {name} is missing."
        fix = f"Add that wheel. To withdraw the set, delete every *-{wheels[0].name.partition('-')[2]}."
        yield Finding("incomplete-set", "error", wheels[0].name, name, message, fix)
