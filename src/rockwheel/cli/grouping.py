"""Shortens a report for a reader, by joining findings with one cause and the wheels of one split.

The JSON keeps them all.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from rockwheel.core.findings import Finding, by_cause
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project

_MOST_NAMED = 5


def summarized(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield one finding for each cause. Its message counts and names the others with that cause."""
    for first, *others in by_cause(findings):
        if not others:
            yield first
            continue
        names = _distinguishing_names(first, others)
        if len(names) > _MOST_NAMED:
            names = [*names[:_MOST_NAMED], "..."]
        yield replace(first, message=f"{first.message} (and {len(others)} more: {', '.join(names)})")


def _distinguishing_names(first: Finding, others: Sequence[Finding]) -> list[str]:
    """Return the other findings' subjects, or their files if all have the first one's subject."""
    if all(finding.subject.lower() == first.subject.lower() for finding in others):
        names = [finding.file for finding in others]
    else:
        names = [finding.subject for finding in others if finding.subject != first.subject]
    return list(dict.fromkeys(names))


class SplitSet(NamedTuple):
    """Identifies a host wheel together with its device wheels."""

    folder: PurePath
    project: str
    version_and_tag: str


def split_set_of(wheel: WheelReport) -> SplitSet:
    """Return the set that a wheel belongs to. A wheel that is not split is a set by itself."""
    path = PurePath(wheel.path)
    project, _, version_and_tag = path.name.partition("-")
    return SplitSet(path.parent, host_project(project), version_and_tag)


def is_valid_device_wheel(wheel: WheelReport) -> bool:
    """Tell whether this is a device wheel with no finding, which needs no section beside its host wheel's."""
    project = PurePath(wheel.path).name.partition("-")[0]
    return not wheel.findings and is_device_project(project)
