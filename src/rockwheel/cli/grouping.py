"""Shortens a report for a reader: findings with one cause, and the wheels of one split. JSON keeps them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from rockwheel.core.findings import Finding, by_cause
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project

_MOST_NAMED = 5


def summarized(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first of each group, whose message counts and names the rest."""
    for first, *rest in by_cause(findings):
        alike = all(each.subject.lower() == first.subject.lower() for each in rest)
        others = (
            each.file if alike else each.subject for each in rest if alike or each.subject != first.subject
        )
        names = list(dict.fromkeys(others))
        named = ", ".join([*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)])
        yield replace(first, message=f"{first.message} (and {len(rest)} more: {named})") if rest else first


def set_of(wheel: WheelReport) -> tuple[object, ...]:
    path = PurePath(wheel.path)
    project, _, rest = path.name.partition("-")
    return path.parent, host_project(project), rest


def is_valid_device_wheel(wheel: WheelReport) -> bool:
    """Its host wheel says all that there is to say."""
    return not wheel.findings and is_device_project(PurePath(wheel.path).name.partition("-")[0])
