"""Turns an error that the user has accepted into a warning, on the record."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from rockwheel.core.findings import Allowance, Finding
from rockwheel.formats.pe.demangle import plain_name

NEVER_ALLOWED = ("not-installed-by-cmake",)


def waive(finding: Finding, allowances: Sequence[Allowance]) -> Finding:
    if not allowances or finding.severity != "error" or finding.code in NEVER_ALLOWED:
        return finding
    reason = next((allowance.reason for allowance in allowances if _names(allowance, finding)), None)
    return finding if reason is None else replace(finding, severity="warning", allowed=reason)


def unused(allowances: Iterable[Allowance], findings: Iterable[Finding]) -> list[Finding]:
    """A warning for each allowance that names none of the findings: it is misspelt, or has outlived its fault."""
    findings = list(findings)
    fix = "Remove it, or spell it as the finding's first line does."
    idle = (each for each in allowances if not any(_names(each, finding) for finding in findings))
    return [
        Finding("unused-allowance", "warning", "allow", it, f"The allowance {it} matches no finding.", fix)
        for it in dict.fromkeys(f"{each.code}:{each.subject}" for each in idle)
    ]


def _names(allowance: Allowance, finding: Finding) -> bool:
    if allowance.code != finding.code:
        return False
    # `*` alone is special: C++ names are full of `?`, and requirements of `[`.
    pattern = allowance.subject.replace("[", "[[]").replace("?", "[?]")
    if finding.code == "missing-symbol":
        # A mangled name is hard to type into a shell, so `at::f` does as well.
        return fnmatchcase(finding.subject, pattern) or fnmatchcase(plain_name(finding.subject), pattern)
    return fnmatchcase(finding.subject.lower(), pattern.lower())
