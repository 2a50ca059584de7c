"""Which wheels pip could install beside a wheel."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.wheel import WheelName, parse_name, wheels_in
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import audience


def wheels_that_go_with(wheel: Distribution, folder: Path) -> list[Path]:
    """Of a folder's wheels, for each other project the newest that fits this one."""
    fitting, chosen = _fitting_tags(wheel), {}
    for path in sorted(wheels_in(folder), key=lambda path: parse_name(path).version):
        other = parse_name(path)
        if other.name != wheel.name.name and other.tags & fitting and _admits(wheel, other):
            chosen[other.name] = path
    return list(chosen.values())


def companions(wheel: Distribution, checked: Sequence[Distribution]) -> tuple[Distribution, ...]:
    """Of wheels given together, the likeliest partner from each other project, even if a pin excludes it."""
    fitting = _fitting_tags(wheel)
    versions = [
        each.name for each in checked if each.name.name == wheel.name.name and each.name.tags & fitting
    ]
    projects = defaultdict(list)
    for other in checked:
        belongs_elsewhere = not _admits(other, wheel.name) and any(_admits(other, each) for each in versions)
        if other.name.name != wheel.name.name and other.name.tags & fitting and not belongs_elsewhere:
            projects[other.name.name].append(other)

    def likelihood(other: Distribution) -> tuple[object, ...]:
        same_build = other.name.version.local == wheel.name.version.local
        same_folder = other.path.parent == wheel.path.parent
        return _admits(wheel, other.name), same_folder, same_build, other.name.version

    return tuple(max(others, key=likelihood) for others in projects.values())


def _admits(requirer: Distribution, other: WheelName) -> bool:
    pins = [it.specifier for it in requirer.metadata.requires if canonicalize_name(it.name) == other.name]
    return not pins or any(pin.contains(other.version, prereleases=True) for pin in pins)


def _fitting_tags(wheel: Distribution) -> set[Tag]:
    (python, platform), own = audience(wheel), wheel.name.tags
    version = tuple(map(int, python.split(".")))
    abis = [tag.abi for tag in own if tag.abi.startswith("cp")] or [f"cp{python.replace('.', '')}"]
    return {*cpython_tags(version, abis, [platform]), *compatible_tags(version, None, [platform]), *own}
