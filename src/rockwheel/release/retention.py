"""Which wheels `index --keep` keeps."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from packaging.version import Version

from rockwheel.core.versions import age
from rockwheel.formats.wheels.device_wheels import host_project
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.wheel_sets import required_wheels, set_key


def retained(wheels: Collection[Path], count: int) -> set[Path]:
    """The newest sets of each project and Python, and the sets that those require."""
    names = {wheel: parse_name(wheel) for wheel in wheels}
    lines = {wheel: (host_project(name.name), name.tags) for wheel, name in names.items()}
    versions: dict[object, set[Version]] = defaultdict(set)
    for wheel, name in names.items():
        versions[lines[wheel]].add(name.version)
    newest = {line: sorted(found, key=age)[-count:] for line, found in versions.items()}
    kept = {wheel for wheel, name in names.items() if name.version in newest[lines[wheel]]}
    pending = list(kept)
    while pending:
        needed = set(map(set_key, required_wheels(pending.pop(), wheels)))
        more = [wheel for wheel in wheels if needed and wheel not in kept and set_key(wheel) in needed]
        kept.update(more)
        pending += more
    return kept
