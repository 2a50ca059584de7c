"""Decides which wheels pip could install beside a wheel, and which of those the wheel may count on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.wheel import WheelName, parse_name, wheels_in
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import audience


class Copy(NamedTuple):
    """This names a file in another distribution."""

    owner: Distribution
    path: str


class Neighbours:
    """Knows the distributions beside one wheel.

    The user has promised that the `given` ones are there at run time. Those in `together` are only checked with
    it or installed beside it, and may have nothing to do with it.
    """

    def __init__(
        self, wheel: Distribution, given: Sequence[Distribution], together: Sequence[Distribution]
    ) -> None:
        self._wheel = wheel
        self.given = given
        self._together = together

    @cached_property
    def declared(self) -> list[Distribution]:
        """Return those that were given, that share the wheel's packages, or that any of these require."""
        if self._wheel.kind == "folder":  # nothing says what a folder requires
            return [*self.given, *self._together]
        undecided = {other.project: other for other in self._together}
        sharing = [project for project, other in undecided.items() if other.packages & self._wheel.packages]
        reached = [self._wheel, *self.given, *(undecided.pop(project) for project in sharing)]
        for distribution in reached:  # the list grows as requirements are followed
            for requirement in distribution.metadata.requires:
                if other := undecided.pop(canonicalize_name(requirement.name), None):
                    reached.append(other)
        return reached[1:]

    def uses(self, other: Distribution) -> bool:
        """Return whether the wheel declares or imports the other. Many extensions import torch without requiring it."""
        if other in self.declared or self._imports(other):
            return True
        # Importing a ROCm build of torch loads the SDK's DLLs too.
        is_sdk = other.project.startswith("rocm-sdk-")
        return is_sdk and any(
            neighbour.rocm_init and self._imports(neighbour) for neighbour in self._together
        )

    def _imports(self, other: Distribution) -> bool:
        return any(map(self._wheel.code.imports, sorted(other.packages)))

    def leaves_to_the_user(self, package: str) -> bool:
        """Return whether the wheel imports a package that is neither its own nor beside it."""
        distributions = (self._wheel, *self.given, *self._together)
        is_present = any(package in distribution.packages for distribution in distributions)
        return self._wheel.kind == "wheel" and not is_present and self._wheel.code.imports(package)

    def copies(self, dll: str) -> Iterator[Copy]:
        """Yield the neighbours' files of this name. An empty file provides nothing, and is left out."""
        for other in (*self.given, *self._together):
            for path in other.named(dll):
                if other.files[path]:
                    yield Copy(other, path)


def wheels_that_go_with(wheel: Distribution, folder: Path) -> list[Path]:
    """Return the newest wheel of each other project in the folder that can be installed with this one."""
    installable_tags = _installable_tags(wheel)
    newest = {}
    for path in sorted(wheels_in(folder), key=lambda path: parse_name(path).version):
        other = parse_name(path)
        if other.name != wheel.project and other.tags & installable_tags and _admits(wheel, other):
            newest[other.name] = path
    return list(newest.values())


def companions(wheel: Distribution, checked: Sequence[Distribution]) -> tuple[Distribution, ...]:
    """Return the likeliest partner of the wheel from each other project among the wheels that are checked together.

    A partner whose pin excludes the wheel is still returned, so that the conflict is reported. It is left out only
    if another version of the wheel's project is there to suit it.
    """
    installable_tags = _installable_tags(wheel)
    installable = [other for other in checked if other.name.tags & installable_tags]
    own_versions = [other.name for other in installable if other.project == wheel.project]
    candidates = defaultdict(list)
    for other in installable:
        suits_this_version = _admits(other, wheel.name)
        suits_some_version = any(_admits(other, version) for version in own_versions)
        if other.project != wheel.project and (suits_this_version or not suits_some_version):
            candidates[other.project].append(other)

    def likelihood(other: Distribution) -> tuple[object, ...]:
        same_build = other.name.version.local == wheel.name.version.local
        same_folder = other.path.parent == wheel.path.parent
        return _admits(wheel, other.name), same_folder, same_build, other.name.version

    return tuple(max(wheels, key=likelihood) for wheels in candidates.values())


def _admits(requirer: Distribution, other: WheelName) -> bool:
    """Return whether the requirer accepts this version of the other project, or does not name that project."""
    specifiers = [
        requirement.specifier
        for requirement in requirer.metadata.requires
        if canonicalize_name(requirement.name) == other.name
    ]
    return not specifiers or any(
        specifier.contains(other.version, prereleases=True) for specifier in specifiers
    )


def _installable_tags(wheel: Distribution) -> set[Tag]:
    """Return the tags of the wheels that install on the same Python and platform as this one."""
    python, platform = audience(wheel)
    version = tuple(map(int, python.split(".")))
    abis = [tag.abi for tag in wheel.name.tags if tag.abi.startswith("cp")] or [
        f"cp{python.replace('.', '')}"
    ]
    return {
        *cpython_tags(version, abis, [platform]),
        *compatible_tags(version, None, [platform]),
        *wheel.name.tags,
    }
