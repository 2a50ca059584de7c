"""Lets the companions of a project be installed with its hotfix, without compiling them again.

torchvision pins the exact torch that it was built against, and PEP 440 has no way to admit a local label
together with its `.postN`. So when a hotfix of torch arrives alone, the index relabels each companion as a
hotfix too, with the new pin.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from rockwheel.core.versions import build_number, with_build_number
from rockwheel.formats.wheels.device_wheels import host_project
from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.release.relabel import relabel_wheel
from rockwheel.release.reports import read_report, report_bytes, report_path
from rockwheel.release.wheel_sets import SetKey, is_device_wheel, set_key, suits_python
from rockwheel.system.files import sha256


@dataclass(frozen=True)
class Repin:
    """Relabels a companion's set so that it pins the hotfixes in place of the builds that they fix."""

    companion: Path
    """This is the main wheel of the set."""
    hotfixes: Sequence[Path]

    @property
    def version(self) -> Version:
        """Return the companion's new version, which has the hotfix's build number unless that is taken."""
        old_version = set_key(self.companion).version
        hotfix_numbers = (build_number(set_key(hotfix).version) for hotfix in self.hotfixes)
        return with_build_number(old_version, max(build_number(old_version) + 1, *hotfix_numbers))

    def new_version(self, version: str) -> str:
        return str(self.version)

    def edit_requirement(self, requirement: str) -> str:
        """Move a pin of a fixed project, or of a wheel of the companion's own set, to the new version."""
        new_versions = {set_key(hotfix).project: set_key(hotfix).version for hotfix in self.hotfixes}
        new_versions[set_key(self.companion).project] = self.version
        try:
            project = host_project(Requirement(requirement).name)
        except InvalidRequirement:
            return requirement  # The checks report it.
        specifier, semicolon, marker = requirement.partition(";")
        if project in new_versions:
            specifier = re.sub(r"(==\s*)[^\s,)=]+", rf"\g<1>{new_versions[project]}", specifier)
        return specifier + semicolon + marker

    def edit_source(self, source: str) -> str:
        """Change the companion's version wherever it is a whole string literal."""
        old_version = re.escape(str(set_key(self.companion).version))
        return re.sub(rf"""(['"]){old_version}\1""", rf"\g<1>{self.version}\g<1>", source)


def find_repins(served: Collection[Path]) -> list[Repin]:
    """Return a repin for each companion whose latest build pins a build that a served hotfix replaces.

    A companion that also requires another of them is left for the next call, which sees that one's new version.
    """
    latest_builds = _latest_builds(served)
    repins = []
    for wheel in latest_builds.values():
        hotfixes = _hotfixes_for(wheel, latest_builds)
        if hotfixes:
            repins.append(Repin(wheel, hotfixes))
    outdated_projects = {set_key(repin.companion).project for repin in repins}
    return [repin for repin in repins if not exact_pins(repin.companion).keys() & outdated_projects]


def _latest_builds(wheels: Collection[Path]) -> dict[SetKey, Path]:
    """Map the first build of each version to the main wheel that has the highest build number."""
    main_wheels = [wheel for wheel in wheels if not is_device_wheel(wheel)]
    latest_builds = {}
    for wheel in sorted(main_wheels, key=lambda wheel: (build_number(set_key(wheel).version), wheel.name)):
        key = set_key(wheel)
        latest_builds[key._replace(version=with_build_number(key.version, 1))] = wheel
    return latest_builds


def _hotfixes_for(wheel: Path, latest_builds: Mapping[SetKey, Path]) -> list[Path]:
    """Return the later builds of the versions that this wheel pins."""
    pins = exact_pins(wheel)
    hotfixes = []
    for first_build, latest in latest_builds.items():
        pinned = pins.get(first_build.project)
        # Without a local label, `.postN` is a release of the project's own, which may not be compatible.
        if pinned is None or not pinned.local or with_build_number(pinned, 1) != first_build.version:
            continue
        is_later = build_number(set_key(latest).version) > build_number(pinned)
        if is_later and suits_python(latest, set_key(wheel).tags):
            hotfixes.append(latest)
    return hotfixes


def exact_pins(wheel: Path) -> dict[str, Version]:
    """Return the exact version that the wheel requires of each other project that it pins."""
    pins = {}
    for requirement in read_metadata(wheel).requires:
        for clause in requirement.specifier:
            if clause.operator == "==" and "*" not in clause.version:
                pins[host_project(requirement.name)] = Version(clause.version)
    pins.pop(set_key(wheel).project, None)
    return pins


def repin_wheel(wheel: Path, folder: Path, repin: Repin) -> Path:
    """Write the relabelled wheel into the folder, with a report that keeps the build's facts and allowances."""
    new_wheel = relabel_wheel(wheel, folder, repin)
    report = read_report(wheel)
    if report:
        document = {
            **report.document,
            "wheels": [report.wheel.to_json() | {"path": new_wheel.name}],
            "repinned_from": {"wheel": wheel.name, "sha256": sha256(wheel)},
        }
        report_path(new_wheel).write_bytes(report_bytes(new_wheel, sha256(new_wheel), document))
    return new_wheel
