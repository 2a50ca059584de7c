"""Works out which packages a Windows wheel needs, on any operating system and without running their code."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES, parse_name, read_metadata, windows_markers
from rockwheel.system.host import Host
from rockwheel.system.pip import Index, download_wheel
from rockwheel.system.process import Completed
from rockwheel.system.uv import NO_SOLUTION, Uv, windows_flags

SDK_DISTRIBUTION = "rocm"


@dataclass(frozen=True)
class Needs:
    """Sorts the requirements of some wheels by what has to meet them: a local wheel, the SDK or an index."""

    wheels: tuple[Path, ...]
    """These local wheels are required, directly or through one another."""
    sdk: tuple[Requirement, ...]
    others: Mapping[str, Path]
    """This maps each requirement that an index must meet to the wheel that declares it."""
    excluded: tuple[Finding, ...]
    """Each finding is a requirement whose version excludes the local wheel of that project."""
    local_projects: tuple[str, ...]
    """No index may replace these projects, since there is a local wheel of each."""


def find_needs(
    wheels: Sequence[Path],
    python_version: str,
    *,
    at_hand: Sequence[Path] = (),
    extras: Sequence[str] = (),
    platform: str = "win_amd64",
) -> Needs:
    """Follow the requirements of `wheels` through the other local wheels in `at_hand`, and sort them.

    `extras` are asked of every wheel. If a project has several local wheels, the newest that fits is
    taken, and of equal versions the last one given.
    """
    markers = windows_markers(python_version, PLATFORM_MACHINES.get(platform, "x64"))
    metadata = {wheel: read_metadata(wheel) for wheel in (*at_hand, *wheels)}
    local_wheels = _group_by_project(metadata)
    chosen: dict[str, Path] = {parse_name(wheel).name: wheel for wheel in wheels}
    sdk_requirements, index_requirements, excluded = [], {}, {}

    # The loop appends to this list as it reaches further wheels. The extra "" stands for the wheel itself.
    to_visit = [(wheel, extra) for extra in ("", *extras) for wheel in wheels]
    for wheel, extra in to_visit:
        for requirement in metadata[wheel].requires:
            if requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra}):
                continue
            project, text = canonicalize_name(requirement.name), _without_url_and_marker(requirement)
            if project in local_wheels:
                fitting = [candidate for candidate in local_wheels[project] if _fits(candidate, requirement)]
                dependency = chosen.setdefault(project, (fitting or local_wheels[project])[-1])
                if dependency not in fitting:
                    fault = f"which excludes {dependency.name}."
                    excluded[text] = _bad_requirement(
                        wheel, text, fault, "Give wheels of one build together."
                    )
                for dependency_extra in ("", *extras, *requirement.extras):
                    if (dependency, dependency_extra) not in to_visit:
                        to_visit.append((dependency, dependency_extra))
            elif project == SDK_DISTRIBUTION or project.startswith(f"{SDK_DISTRIBUTION}-sdk-"):
                sdk_requirements.append(Requirement(text))
            else:
                index_requirements[text] = wheel
    return Needs(
        wheels=tuple(dict.fromkeys(wheel for wheel, _ in to_visit if wheel not in wheels)),
        sdk=tuple(dict.fromkeys(sdk_requirements)),
        others=index_requirements,
        excluded=tuple(excluded.values()),
        local_projects=tuple(local_wheels),
    )


def _group_by_project(wheels: Iterable[Path]) -> dict[str, list[Path]]:
    """Return the wheels of each project, from the oldest version to the newest."""
    groups: dict[str, list[Path]] = {}
    for wheel in sorted(wheels, key=lambda wheel: parse_name(wheel).version):
        groups.setdefault(parse_name(wheel).name, []).append(wheel)
    return groups


def _fits(wheel: Path, requirement: Requirement) -> bool:
    return requirement.specifier.contains(parse_name(wheel).version, prereleases=True)


def _without_url_and_marker(requirement: Requirement) -> str:
    """Return the name, the extras and the versions. A wheel must not make rockwheel fetch a URL of its choice."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"


def resolve(
    uv: Uv, needs: Needs, python_version: str, platform: str = "win_amd64"
) -> tuple[list[str], list[Finding]]:
    """Return an exact pin for each package to get from an index, and a finding for each unmet requirement."""
    if not needs.others:
        return [], []
    uv.host.progress.update("resolving the dependencies")
    target_flags = windows_flags(python_version, platform)
    result = _compile_pins(uv, needs.others, needs.local_projects, target_flags)
    if result.code == 0:
        return result.text.split(), []

    # uv does not name the requirement at fault in a form for programs, so they are added one at a time.
    satisfiable: list[str] = []
    pins, findings = [], []
    for requirement, wheel in needs.others.items():
        result = _compile_pins(uv, [*satisfiable, requirement], needs.local_projects, target_flags)
        if result.code == 0:
            satisfiable.append(requirement)
            pins = result.text.split()
            continue
        uv.check_logins(Requirement(requirement).name)
        explanation = " ".join(result.complaint.split())
        fault = f"which no wheel for {platform} and Python {python_version} can meet. uv says: {explanation}"
        fix = "Name an index that has it with --index-url or --find-links, or correct the requirement."
        findings.append(_bad_requirement(wheel, requirement, fault, fix))
    return pins, findings


def _compile_pins(
    uv: Uv, requirements: Iterable[str], local_projects: Iterable[str], target_flags: Sequence[str]
) -> Completed:
    """Run `uv pip compile`, which prints a pin on each line. An index that fails raises HostError."""
    with tempfile.TemporaryDirectory() as scratch:
        excludes = Path(scratch, "excludes.txt")
        excludes.write_text("\n".join(local_projects), encoding="utf-8")
        flags = ["--no-header", "--no-annotate", "--only-binary=:all:", f"--excludes={excludes.as_uri()}"]
        result = uv.fetch("compile", "-", *flags, *target_flags, stdin="\n".join(requirements))
    if result.code not in (0, NO_SOLUTION):
        raise HostError(
            f"The package index cannot be reached or read:\n{result.complaint}",
            "Check the network, --index-url and pip's settings (`pip config list`), then run again.",
        )
    return result


def download_dependencies(
    host: Host,
    wheel: Path,
    python_version: str,
    index: Index,
    *,
    at_hand: Sequence[Path] = (),
    platform: str = "win_amd64",
) -> tuple[list[Path], list[Finding]]:
    """Return the wheels that this one needs, downloaded if need be, and a finding for each unmet requirement."""
    needs = find_needs([wheel], python_version, at_hand=at_hand, platform=platform)
    pins, findings = resolve(Uv(host, index), needs, python_version, platform)
    downloaded = [download_wheel(host, pin, python_version, platform, index) for pin in pins]
    return [*needs.wheels, *downloaded], findings


def _bad_requirement(wheel: Path, requirement: str, fault: str, fix: str) -> Finding:
    message = f"{wheel.name} requires {requirement}, {fault}"
    return Finding("bad-requirement", "error", "METADATA", requirement, message, fix)
