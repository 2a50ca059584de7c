"""Decides which requirements apply on the Windows and the Python that a wheel is for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.wheel import windows_markers
from rockwheel.verification.distributions.distribution import Distribution

_USUAL_MINOR = 12  # a wheel for many Pythons is judged as if installed on 3.12
_QUOTED_VALUE = re.compile(r'"([^"]*)"')
_MAX_VALUES_TRIED = 20


class Audience(NamedTuple):
    """This names a Python, such as `3.12`, and a platform, such as `win_amd64`, on which a wheel installs."""

    python: str
    platform: str


class Dependency(NamedTuple):
    """This is a requirement that applies, with the extra that turns it on, or None if it always applies."""

    requirement: Requirement
    extra: str | None

    @property
    def project(self) -> str:
        return canonicalize_name(self.requirement.name)


def tagged_minors(wheel: Distribution) -> list[int]:
    """Return the minor versions of Python 3 that the tags name, such as 12 for `cp312`, lowest first."""
    matches = (re.fullmatch(r"..3(\d\d?)", tag.interpreter) for tag in wheel.name.tags)
    return sorted(int(match[1]) for match in matches if match)


def audience(wheel: Distribution) -> Audience:
    """Return the Python and the platform to assume for a wheel."""
    minor = min(tagged_minors(wheel), default=0)
    is_for_one_python = minor and any(tag.abi.startswith("cp") for tag in wheel.name.tags)
    if not is_for_one_python:
        minor = max(minor, _USUAL_MINOR)
    platform = min({tag.platform for tag in wheel.name.tags} - {"any"}, default="win_amd64")
    return Audience(f"3.{minor}", platform)


def dependencies(
    owner: Distribution, beside: Distribution | None = None, python: str | None = None
) -> Iterator[Dependency]:
    """Yield the requirements of `owner` that apply on Windows, once for each extra that turns one on.

    Markers are evaluated for the Python and the machine of `beside`, or else of `owner`. `python` overrides both.
    """
    wheel = beside or owner
    machine = wheel.machines[0] if wheel.machines else "x64"
    environment = windows_markers(python or audience(wheel).python, machine)
    extras: dict[str, str] = {canonicalize_name(extra): extra for extra in owner.metadata.extras}
    for requirement in owner.metadata.requires:
        # A marker that compares what cannot be compared counts as false.
        with suppress(ValueError, KeyError):
            if requirement.marker is None or requirement.marker.evaluate(environment):
                yield Dependency(requirement, None)
                continue
            for extra in _extras_named_in(requirement.marker, extras):
                if requirement.marker.evaluate({**environment, "extra": extra}):
                    yield Dependency(requirement, extra)


def _extras_named_in(marker: Marker, extras: Mapping[str, str]) -> Sequence[str]:
    """Return the extras that a marker mentions. Trying all of them on every requirement would be too slow."""
    values = _QUOTED_VALUE.findall(str(marker))[:_MAX_VALUES_TRIED]
    names = dict.fromkeys(map(canonicalize_name, values))
    return [extras[name] for name in names if name in extras]
