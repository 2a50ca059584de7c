"""Groups wheels into sets, and verifies a set outside a build.

A set is a host wheel with its device wheels, or a wheel that is not split. Its wheels are verified,
published and retired together.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.tags import Tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from rockwheel.config.recipes import load_recipes
from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES, parse_name, read_metadata, reading
from rockwheel.release.repack import SourceWheel
from rockwheel.release.reports import StoredReport
from rockwheel.verification.allowances import waive
from rockwheel.verification.run_checks import Expectations, check_wheels


class SetKey(NamedTuple):
    """What the wheels of one set have in common."""

    project: str
    version: Version
    tags: frozenset[Tag]


def set_key(wheel: Path) -> SetKey:
    name = parse_name(wheel)
    return SetKey(host_project(name.name), name.version, name.tags)


def is_device_wheel(wheel: Path) -> bool:
    return is_device_project(parse_name(wheel).name)


def group_into_sets(wheels: Iterable[Path]) -> list[list[Path]]:
    """Group wheels into their sets. Each set starts with its host wheel, if it has one."""
    sets: dict[SetKey, list[Path]] = {}
    for wheel in sorted(wheels, key=lambda wheel: (is_device_wheel(wheel), wheel.name)):
        sets.setdefault(set_key(wheel), []).append(wheel)
    return list(sets.values())


def suits_python(wheel: Path, tags: frozenset[Tag]) -> bool:
    """Return whether the wheel can be installed beside one that has these tags."""
    return any(tag in tags or tag.abi in ("none", "abi3") for tag in parse_name(wheel).tags)


def required_wheels(wheel: Path, candidates: Iterable[Path]) -> list[Path]:
    """Return, for each other project that the wheel requires, the newest candidate that satisfies it."""
    own_set = set_key(wheel)
    specifiers = {
        canonicalize_name(requirement.name): requirement.specifier
        for requirement in read_metadata(wheel).requires
    }
    newest = {}
    for candidate in sorted(candidates, key=lambda candidate: parse_name(candidate).version):
        name = parse_name(candidate)
        project = canonicalize_name(name.name)
        if project not in specifiers or host_project(project) == own_set.project:
            continue
        if suits_python(candidate, own_set.tags) and specifiers[project].contains(name.version, True):
            newest[project] = candidate
    return list(newest.values())


def verify_set(
    wheels: Sequence[Path],
    reports: Sequence[StoredReport],
    available_wheels: Iterable[Path],
    allow: Sequence[Allowance],
    targets: Sequence[str] = (),
) -> list[WheelReport]:
    """Run the static checks on one set, and return a report for each wheel. Raise UsageError for damage.

    The targets, allowances and errors in the build's `reports` still hold. The set's requirements are looked
    up in `available_wheels`.
    """
    main_wheel = wheels[0]
    name = parse_name(main_wheel)
    if not any(tag.platform in (*PLATFORM_MACHINES, "any") for tag in name.tags):
        for wheel in wheels:
            check_record_hashes(wheel)
        skipped = (Skipped("binaries", "the wheel is not for Windows"),)
        return [WheelReport(str(wheel), skipped=skipped) for wheel in wheels]

    allow = (*allow, *(allowance for report in reports for allowance in report.allowances))
    if reports and not targets:
        targets = reports[0].build.targets
    siblings = tuple(required_wheels(main_wheel, available_wheels))
    main_report, *device_reports = check_wheels(wheels, Expectations(tuple(targets), siblings, allow=allow))
    findings = main_report.findings
    if not main_report.gpu_targets and not _needs_gpu_code(name.name, reports):
        findings = tuple(finding for finding in findings if finding.code != "missing-gpu-target")
    set_errors = [waive(error, allow) for error in (*_missing_wheels(wheels), *_recorded_errors(reports))]
    return [replace(main_report, findings=(*set_errors, *findings)), *device_reports]


def check_record_hashes(wheel: Path) -> None:
    """Raise UsageError unless every file in the wheel has the hash that RECORD gives."""
    with reading(wheel):
        source = SourceWheel(wheel)
        for name in source.entries:
            source.unpack(name)


def _needs_gpu_code(project: str, reports: Sequence[StoredReport]) -> bool:
    """Return whether the wheel must hold GPU code, going by its build's reports or else by its recipe."""
    if reports:
        return any(report.wheel.gpu_targets for report in reports)
    recipe = load_recipes().get(project)
    return recipe is not None and recipe.gpu_code


def _recorded_errors(reports: Sequence[StoredReport]) -> list[Finding]:
    """Return each error in the reports once. Some, such as a failed import, only the build could see."""
    findings = (finding for report in reports for finding in report.wheel.findings)
    return [finding for finding in dict.fromkeys(findings) if finding.severity == "error"]


def _missing_wheels(wheels: Sequence[Path]) -> Iterator[Finding]:
    """Yield an error for each host or device wheel that the set requires and lacks."""
    project = set_key(wheels[0]).project
    needed = {project}
    for wheel in wheels:
        for requirement in read_metadata(wheel).requires:
            if host_project(requirement.name) == project:
                needed.add(canonicalize_name(requirement.name))
    file_name = wheels[0].name
    for name in sorted(needed - {parse_name(wheel).name for wheel in wheels}):
        yield Finding(
            "incomplete-set",
            "error",
            file_name,
            name,
            f"{file_name} belongs to a split set, and that set's wheel of {name} is missing.",
            f"Add that wheel. To withdraw the set, delete every *-{file_name.partition('-')[2]}.",
        )
