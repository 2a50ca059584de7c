"""Turns an error that the user has accepted into a warning, on the record."""

from collections.abc import Sequence
from dataclasses import replace

from rockwheel.core.findings import Allowance, Finding
from rockwheel.formats.demangle import plain_name

NEVER_ALLOWED = ("not-installed-by-cmake",)


def waive(finding: Finding, allowances: Sequence[Allowance]) -> Finding:
    if not allowances or finding.severity != "error" or finding.code in NEVER_ALLOWED:
        return finding
    for allowance in allowances:
        if allowance.code == finding.code and _names(allowance.subject, finding):
            return replace(finding, severity="warning", allowed=allowance.reason)
    return finding


def _names(subject: str, finding: Finding) -> bool:
    if finding.code == "missing-symbol":
        # A mangled name is hard to type into a shell, so `at::f` does as well.
        return subject in (finding.subject, plain_name(finding.subject))
    return subject.lower() == finding.subject.lower()
