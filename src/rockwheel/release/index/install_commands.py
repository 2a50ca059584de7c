"""Composes the commands that install an index's newest wheels, whatever AMD's index holds.

pip and uv cannot be told which index a project must come from, and AMD's index has wheels with the same
names, and perhaps the same versions. So no command names two indexes. The first takes our wheels from our
index alone. The second finds them installed, and takes only what they require from AMD's. Neither asks PyPI,
where `rocm` and its kin are placeholders. An extension may require packages that only PyPI has, and then a
command for just those comes before the two.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from rockwheel.config.recipes import load_recipes, main_recipe
from rockwheel.formats.wheels.device_wheels import is_device_project
from rockwheel.formats.wheels.wheel import Metadata, read_metadata, windows_markers
from rockwheel.release.wheel_sets import required_wheels, set_key, suits_python
from rockwheel.toolchain.python import CROSS_DEFAULT, python_version
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION

ROCM_INDEX = "%ROCM_INDEX%"
"""The commands run in Windows' cmd, where the user has set this variable to AMD's index."""
# An extra's name comes from a wheel and goes into a command line.
_DEVICE_EXTRA = re.compile(r"device-gfx[0-9a-z-]+")
_PLAIN_REQUIREMENT = re.compile(r"[\w.\[\],<>=!~*+-]+")


@dataclass(frozen=True)
class Installation:
    """The commands for one Python and one GPU. The field names are keys of the JSON report."""

    python: str
    """This is the wheels' ABI tag, such as `cp312`, or `any`."""
    target: str | None
    """This is None if no wheel is split."""
    commands: list[str]


@dataclass(frozen=True)
class Choice:
    """The newest wheels that can be installed together on one Python."""

    tags: frozenset[Tag]
    """This is empty if the wheels suit any Python."""
    wheels: Mapping[Path, Metadata]
    """PyTorch's wheel comes first."""

    def commands(self, target: str | None, index_url: str, rocm_index: str = ROCM_INDEX) -> list[str]:
        """Return the command that installs the wheels, and the one that installs what they require."""
        own_pins = []
        requirements = []
        from_pypi = []
        for wheel, metadata in self.wheels.items():
            project, version, _ = set_key(wheel)
            devices = device_projects(metadata)
            if devices and target not in devices:
                continue
            from_pypi += [f'"{requirement}"' for requirement in self._requirements_from_pypi(wheel)]
            own_pins += [f'"{name}=={version}"' for name in (project, *devices.get(target or "", ()))]
            # A fat wheel for several targets has this extra too, for the SDK's kernels.
            extra = f"device-{target}"
            has_extra = extra in metadata.extras and _DEVICE_EXTRA.fullmatch(extra)
            requirements.append(
                f'"{project}[{extra}]=={version}"' if has_extra else f'"{project}=={version}"'
            )
        pypi_commands = [f"pip install {' '.join(dict.fromkeys(from_pypi))}"] if from_pypi else []
        return [
            *pypi_commands,
            # Without --force-reinstall, AMD's wheel of the same version would stay if it is installed already.
            f'pip install --force-reinstall --no-deps --index-url "{index_url}" {" ".join(own_pins)}',
            f"pip install --pre --index-url {rocm_index} {' '.join(requirements)}",
        ]

    def _requirements_from_pypi(self, wheel: Path) -> list[str]:
        """Return an extension's ordinary requirements. AMD's index has only those of the built-in projects."""
        built_in_projects = _built_in_projects()
        if set_key(wheel).project in built_in_projects:
            return []
        not_from_pypi = {*built_in_projects, *(set_key(other).project for other in self.wheels)}
        interpreter = min((tag.interpreter for tag in self.tags), default="")
        markers = windows_markers(python_version(interpreter) or CROSS_DEFAULT)
        requirements = []
        for requirement in self.wheels[wheel].requires:
            name = canonicalize_name(requirement.name)
            if name in not_from_pypi or name.partition("-")[0] == SDK_DISTRIBUTION or is_device_project(name):
                continue
            text = str(requirement).partition(";")[0].strip()
            applies = requirement.marker is None or requirement.marker.evaluate(markers)
            if applies and _PLAIN_REQUIREMENT.fullmatch(text):
                requirements.append(text)
        return requirements


@cache
def _built_in_projects() -> frozenset[str]:
    return frozenset(load_recipes())


def installations(main_wheels: Sequence[Path], index_url: str) -> list[Installation]:
    """Return the commands for each Python and GPU. `main_wheels` are in the order of publishing."""
    results = []
    for choice in newest_for_each_python(main_wheels):
        python = min((tag.abi for tag in choice.tags), default="any")
        targets = sorted(
            {target for metadata in choice.wheels.values() for target in device_projects(metadata)}
        )
        if not targets:
            results.append(Installation(python, None, choice.commands(None, index_url)))
        for target in targets:
            results.append(Installation(python, target, choice.commands(target, index_url)))
    return results


def newest_for_each_python(main_wheels: Sequence[Path]) -> list[Choice]:
    """Choose the wheels for each Python. `main_wheels` are in the order of publishing."""
    choices = []
    for tags in _pythons(main_wheels):
        wheels = _newest_that_agree([wheel for wheel in main_wheels if suits_python(wheel, tags)])
        choices.append(Choice(tags, {wheel: read_metadata(wheel) for wheel in wheels}))
    return choices


def _pythons(wheels: Sequence[Path]) -> list[frozenset[Tag]]:
    """Return the tags of each Python that has wheels of its own, or one empty set if all wheels suit any."""
    specific = {set_key(wheel).tags for wheel in wheels if not suits_python(wheel, frozenset())}
    if wheels and not specific:
        return [frozenset()]
    return sorted(specific, key=lambda tags: sorted(map(str, tags)))


def _newest_that_agree(wheels: Sequence[Path]) -> list[Path]:
    """Choose PyTorch's newest wheel, and of each other project the newest that can be installed with it."""
    main_project = main_recipe(load_recipes()).name
    # Each sort is stable, so among builds of one public version the last to be published comes first.
    candidates = sorted(wheels, key=lambda wheel: Version(set_key(wheel).version.public))
    candidates.reverse()
    candidates.sort(key=lambda wheel: (set_key(wheel).project != main_project, set_key(wheel).project))
    chosen: dict[str, Path] = {}
    for candidate in candidates:
        if set_key(candidate).project in chosen:
            continue
        trial = dict(chosen)
        for wheel in (candidate, *required_wheels(candidate, wheels)):
            trial.setdefault(set_key(wheel).project, wheel)
        if _agree(trial.values()):
            chosen = trial
    return list(chosen.values())


def _agree(wheels: Collection[Path]) -> bool:
    """Return whether each of the wheels admits the versions of the others."""
    version_of = {key.project: key.version for key in map(set_key, wheels)}
    for wheel in wheels:
        for requirement in read_metadata(wheel).requires:
            version = version_of.get(canonicalize_name(requirement.name))
            if version is not None and not requirement.specifier.contains(version, prereleases=True):
                return False
    return True


def device_projects(metadata: Metadata) -> dict[str, list[str]]:
    """Map each GPU target of a host wheel to the device wheels that its extra brings."""
    devices = [requirement for requirement in metadata.requires if is_device_project(requirement.name)]
    projects: dict[str, list[str]] = {}
    for extra in filter(_DEVICE_EXTRA.fullmatch, metadata.extras):
        for device in devices:
            if device.marker and device.marker.evaluate({"extra": extra}):
                projects.setdefault(extra.removeprefix("device-"), []).append(canonicalize_name(device.name))
    return projects
