"""Which wheels pip could install beside a wheel."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from rockwheel.formats.wheel import WheelName, parse_name, read_metadata, wheels_in
from rockwheel.verification.distribution import Distribution

_PYTHON_WHEN_ANY = 12


def audience(name: WheelName) -> tuple[str, str]:
    """A Python version and a platform on which the wheel installs."""
    tag = min(name.tags, key=str)
    minor = tag.interpreter[3:]
    exact = minor.isdigit() and (tag.abi.startswith("cp") or int(minor) > _PYTHON_WHEN_ANY)
    return f"3.{minor if exact else _PYTHON_WHEN_ANY}", "win_amd64" if tag.platform == "any" else tag.platform


def wheels_that_go_with(wheel: Path, folder: Path) -> list[Path]:
    """Of a folder's wheels, for each other project the newest that fits this one."""
    candidates = list(wheels_in(folder)) if folder.is_dir() else []
    if not candidates:
        return []
    own = parse_name(wheel)
    fitting = _fitting_tags(own)
    pins = {canonicalize_name(each.name): each.specifier for each in read_metadata(wheel).requires}
    chosen = {}
    for path in sorted(candidates, key=lambda path: parse_name(path).version):
        other = parse_name(path)
        pin = pins.get(canonicalize_name(other.name))
        if other.name != own.name and other.tags & fitting and (not pin or pin.contains(other.version, True)):
            chosen[other.name] = path
    return list(chosen.values())


def companions(wheel: Distribution, checked: Sequence[Distribution]) -> tuple[Distribution, ...]:
    """Of wheels given together, the likeliest partner from each other project, even if a pin excludes it."""
    fitting = _fitting_tags(wheel.name)
    versions = [each for each in checked if each.name.name == wheel.name.name and each.name.tags & fitting]
    projects = defaultdict(list)
    for other in checked:
        belongs_elsewhere = not _admits(other, wheel) and any(_admits(other, each) for each in versions)
        if other.name.name != wheel.name.name and other.name.tags & fitting and not belongs_elsewhere:
            projects[other.name.name].append(other)

    def likelihood(other: Distribution) -> tuple[object, ...]:
        same_build = other.name.version.local == wheel.name.version.local
        return _admits(wheel, other), other.path.parent == wheel.path.parent, same_build, other.name.version

    return tuple(max(others, key=likelihood) for others in projects.values())


def _admits(requirer: Distribution, other: Distribution) -> bool:
    pins = (
        it.specifier for it in requirer.metadata.requires if canonicalize_name(it.name) == other.name.name
    )
    verdicts = [pin.contains(other.name.version, prereleases=True) for pin in pins]
    return any(verdicts) or not verdicts


def _fitting_tags(name: WheelName) -> set[Tag]:
    python, platform = audience(name)
    version = tuple(map(int, python.split(".")))
    abis = [tag.abi for tag in name.tags if tag.abi.startswith("cp")] or [f"cp{python.replace('.', '')}"]
    return {
        *cpython_tags(version, abis, platforms=[platform]),
        *compatible_tags(version, platforms=[platform]),
        *name.tags,
    }
