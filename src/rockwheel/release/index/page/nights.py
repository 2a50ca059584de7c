"""Arranges an index's history for its page: by night, then by project, with the Pythons merged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.config.recipes import load_recipes, main_recipe
from rockwheel.release.index.builds import Build, CardResult, Change
from rockwheel.release.index.history import known_build
from rockwheel.release.index.page.labels import in_natural_order, python_label
from rockwheel.release.index.record import IndexRecord, Pin
from rockwheel.release.test_records import Status
from rockwheel.release.wheel_sets import set_key

_MOST_PAST_NIGHTS = 30


@dataclass
class Comparison:
    """What has changed since one earlier version."""

    previous_version: str
    pythons: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    knows_all_changes: bool = True


@dataclass(frozen=True)
class ProjectVersion:
    """One version of one project, with its builds for all Pythons."""

    pin: Pin
    builds: Mapping[str, Build]
    """This has a build for each Python, by the Python's label."""
    served_pythons: list[str]
    yank_reason: str | None

    @property
    def sources(self) -> list[Build]:
        """Return a build for each distinct commit. There are several only if a version was used twice."""
        return list({build.commit: build for build in self.builds.values() if build.commit}.values())

    @property
    def day(self) -> str:
        return min((build.day.isoformat() for build in self.builds.values() if build.day), default="")

    @property
    def sdks(self) -> list[str]:
        return in_natural_order(build.sdk for build in self.builds.values() if build.sdk)

    @property
    def targets(self) -> list[str]:
        return in_natural_order(target for build in self.builds.values() for target in build.targets)

    @property
    def pythons_by_result(self) -> dict[CardResult, list[str]]:
        """Map each distinct result on a card to the Pythons that had it."""
        pythons = defaultdict(list)
        for python, build in self.builds.items():
            for result in build.tests:
                pythons[result].append(python)
        return dict(sorted(pythons.items(), key=lambda item: (item[0].target or "", item[0].card)))

    @property
    def untested_targets(self) -> list[str]:
        tested = {result.target for result in self.pythons_by_result}
        return [target for target in self.targets if target not in tested]

    @property
    def comparisons(self) -> list[Comparison]:
        """Return the changes by previous version. A Python that missed a night has an earlier one."""
        by_version: dict[str, Comparison] = {}
        for python, build in self.builds.items():
            if build.previous_version:
                comparison = by_version.setdefault(build.previous_version, Comparison(build.previous_version))
                comparison.pythons.append(python)
                comparison.changes += [change for change in build.changes if change not in comparison.changes]
                comparison.knows_all_changes &= build.knows_all_changes
        return list(by_version.values())

    def targets_with(self, status: Status) -> list[str]:
        """Return the targets on which tests ended in this way. Tests without a GPU count as those of `CPU`."""
        results = (result for result in self.pythons_by_result if result.status == status)
        return in_natural_order(result.target or "CPU" for result in results)

    def requires(self, other: "ProjectVersion") -> bool:
        """Return whether one of the builds pins the other version."""
        wanted = str(other.pin.version)
        return any(build.pins.get(other.pin.project) == wanted for build in self.builds.values())


@dataclass(frozen=True)
class Night:
    """A version of PyTorch with the companions that go with it, or a version of a project that stands alone."""

    main: ProjectVersion
    companions: list[ProjectVersion] = field(default_factory=list)

    @property
    def is_served(self) -> bool:
        return any(version.served_pythons for version in (self.main, *self.companions))


def nights(record: IndexRecord) -> list[Night]:
    """Return the nights that the index serves and the latest that it once served, with the newest first."""
    main_project = main_recipe(load_recipes()).name
    versions = _project_versions(record)
    main_nights = {version.pin: Night(version) for version in versions if version.pin.project == main_project}
    all_nights = []
    for version in versions:
        if version.pin in main_nights:
            all_nights.append(main_nights[version.pin])
            continue
        night = _night_of_companion(version, list(main_nights.values()))
        if night:
            night.companions.append(version)
        else:
            all_nights.append(Night(version))
    past_pins = [night.main.pin for night in all_nights if not night.is_served]
    too_old = set(past_pins[:-_MOST_PAST_NIGHTS])
    return [night for night in reversed(all_nights) if night.main.pin not in too_old]


def _project_versions(record: IndexRecord) -> list[ProjectVersion]:
    """Return every version that the index has served, in the order of publishing."""
    names_by_pin: dict[Pin, dict[str, str]] = defaultdict(dict)
    for name in record.order:
        names_by_pin[Pin.of(Path(name))][python_label(set_key(Path(name)).tags)] = name
    versions = []
    for pin, names in names_by_pin.items():
        builds = {python: known_build(record, names[python]) for python in in_natural_order(names)}
        served_pythons = [python for python in builds if names[python] in record.served]
        versions.append(ProjectVersion(pin, builds, served_pythons, record.yanked.get(pin)))
    return versions


def _night_of_companion(companion: ProjectVersion, main_nights: Sequence[Night]) -> Night | None:
    """Return the first night that the companion pins or is pinned by, or else that has its local label."""
    for night in main_nights:
        if companion.requires(night.main) or night.main.requires(companion):
            return night
    label = companion.pin.version.local
    return next((night for night in main_nights if label and night.main.pin.version.local == label), None)
