"""Finds the wheels that a Windows wheel depends on."""

from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.core.errors import HostError
from rockwheel.formats.wheel import read_metadata, windows_markers
from rockwheel.system.host import Host
from rockwheel.system.pip import Index, download_wheel

SDK_DISTRIBUTION = "rocm"


def gather_dependencies(
    host: Host,
    wheels: Sequence[Path],
    python_version: str,
    index: Index,
    *,
    at_hand: Sequence[Path] = (),
    provided: Collection[str] = (),
    platform: str = "win_amd64",
    failures: list[HostError] | None = None,
) -> list[Path]:
    """All that `wheels` need: from `at_hand`, unless `provided` by other means, else from the index.

    pip would judge markers by this machine, so it is asked for one wheel at a time. A download that
    fails is added to `failures` if that is given, and raised if not.
    """
    markers = windows_markers(python_version)
    local = {canonicalize_name(read_metadata(wheel).name): wheel for wheel in (*at_hand, *wheels)}
    pending = [(wheel, "") for wheel in wheels]
    visited: list[tuple[Path, str]] = []
    given_up = set(provided)
    while pending:
        wheel, extra = entry = pending.pop(0)
        if entry in visited:
            continue
        visited.append(entry)
        for requirement in read_metadata(wheel).requires:
            name = canonicalize_name(requirement.name)
            if name in given_up or not _applies(requirement, {**markers, "extra": extra}):
                continue
            if name not in local:
                host.progress.update(f"downloading {name}")
                try:
                    local[name] = download_wheel(
                        host, f"{name}{requirement.specifier}", python_version, platform, index
                    )
                except HostError as error:
                    if failures is None:
                        raise
                    failures.append(error)
                    given_up.add(name)
                    continue
            pending += [(local[name], each) for each in ("", *sorted(requirement.extras))]
    return [wheel for wheel in dict.fromkeys(wheel for wheel, _ in visited) if wheel not in wheels]


def _applies(requirement: Requirement, markers: dict[str, str]) -> bool:
    return requirement.marker is None or requirement.marker.evaluate(markers)
