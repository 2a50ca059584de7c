"""Decides which sets `--keep` retires."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from packaging.tags import Tag

from rockwheel.core.versions import is_release, with_build_number
from rockwheel.release.index.dependents import installable_wheels
from rockwheel.release.index.record import IndexRecord
from rockwheel.release.wheel_sets import SetKey, required_wheels, set_key


def wheels_to_retire(record: IndexRecord, served: Collection[Path], keep: int) -> set[Path]:
    """Return the served wheels that `--keep` retires.

    Every release stays. So do the `keep` other sets of each project and Python that were published last,
    and every set that one of those requires. A set that a yank spoils does not count, so it pushes out no
    good one. It stays until `keep` good ones have followed it.
    """
    promoted_sets = {_first_build(set_key(Path(name))) for name in record.promoted}
    retained: list[Path] = []
    other_builds: dict[tuple[str, frozenset[Tag]], list[Path]] = defaultdict(list)
    for wheel in record.in_publishing_order(served):
        key = set_key(wheel)
        if is_release(key.version) or _first_build(key) in promoted_sets:
            retained.append(wheel)
        else:
            other_builds[key.project, key.tags].append(wheel)
    installable = set(installable_wheels(record, served))
    for builds in other_builds.values():
        good_builds = [wheel for wheel in builds if wheel in installable]
        first_retained = builds.index(good_builds[-keep]) if len(good_builds) >= keep else 0
        retained += builds[first_retained:]

    retained_sets = set()
    while retained:
        wheel = retained.pop()
        if set_key(wheel) not in retained_sets:
            retained_sets.add(set_key(wheel))
            retained += required_wheels(wheel, served)
    return {wheel for wheel in served if set_key(wheel) not in retained_sets}


def _first_build(key: SetKey) -> SetKey:
    """Drop the build number, since a hotfix of a release is a release too."""
    return key._replace(version=with_build_number(key.version, 1))
