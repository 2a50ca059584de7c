"""Findings with one cause, as one. JSON keeps them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rockwheel.core.findings import Finding, by_cause

_MOST_NAMED = 5


def summarized(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first of each group, whose message counts and names the rest."""
    for first, *rest in by_cause(findings):
        alike = all(each.subject.lower() == first.subject.lower() for each in rest)
        names = list(dict.fromkeys(each.file if alike else each.subject for each in rest))
        named = ", ".join([*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)])
        yield replace(first, message=f"{first.message} (and {len(rest)} more: {named})") if rest else first
