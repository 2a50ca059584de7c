"""Which requirements apply on the Windows and Python that a wheel is for."""

import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.formats.wheels.wheel import windows_markers
from rockwheel.verification.distributions.distribution import Distribution

_PYTHON_WHEN_ANY = 12
_QUOTED = re.compile(r'"([^"]*)"')


def tagged_minors(wheel: Distribution) -> list[int]:
    """12 for `cp312`, lowest first."""
    tagged = (tag.interpreter[3:] for tag in wheel.name.tags if tag.interpreter[2:3] == "3")
    return sorted(int(minor) for minor in tagged if minor.isdecimal() and len(minor) < 3)


def audience(wheel: Distribution) -> tuple[str, str]:
    """A Python version and a platform on which the wheel installs."""
    minor = min(tagged_minors(wheel), default=0)
    is_exact = minor and any(tag.abi.startswith("cp") for tag in wheel.name.tags)
    platform = min({tag.platform for tag in wheel.name.tags} - {"any"}, default="win_amd64")
    return f"3.{minor if is_exact else max(minor, _PYTHON_WHEN_ANY)}", platform


def requirements(
    owner: Distribution, beside: Distribution | None = None, python: str | None = None
) -> Iterator[tuple[Requirement, str | None]]:
    """What `owner` requires where `beside` installs, once with each extra that it takes, if any."""
    wheel = beside or owner
    markers = windows_markers(python or audience(wheel)[0], *wheel.machines[:1])
    extras = {canonicalize_name(extra): extra for extra in owner.metadata.extras}
    for requirement in owner.metadata.requires:
        marker = requirement.marker
        # A marker that compares what cannot be compared is false.
        with suppress(ValueError, KeyError):
            if marker is None or marker.evaluate(markers):
                yield requirement, None
                continue
            named = dict.fromkeys(map(canonicalize_name, _QUOTED.findall(str(marker))[:20]))
            for extra in (extras[name] for name in named if name in extras):
                if marker.evaluate({**markers, "extra": extra}):
                    yield requirement, extra
