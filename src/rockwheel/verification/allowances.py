"""Turns the errors that a user has accepted into warnings, and records the user's reason with each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from rockwheel.core.findings import Allowance, Finding, FindingCode
from rockwheel.formats.pe.demangle import plain_name

NEVER_ALLOWED: tuple[FindingCode, ...] = ("not-installed-by-cmake",)


def waive(finding: Finding, allowances: Sequence[Allowance]) -> Finding:
    """Return the finding as a warning if an allowance covers it, and otherwise unchanged."""
    if finding.severity != "error" or finding.code in NEVER_ALLOWED:
        return finding
    for allowance in allowances:
        if _covers(allowance, finding):
            return replace(finding, severity="warning", allowed=allowance.reason)
    return finding


def unused(allowances: Iterable[Allowance], findings: Iterable[Finding]) -> list[Finding]:
    """Return a warning for each allowance that covers no finding. It is misspelt, or has outlived its fault."""
    findings = list(findings)
    warnings = {}
    for allowance in allowances:
        if not any(_covers(allowance, finding) for finding in findings):
            text = f"{allowance.code}:{allowance.subject}"
            message = f"The allowance {text} matches no finding."
            fix = "Remove it, or spell it as the finding's first line does."
            warnings[text] = Finding("unused-allowance", "warning", "allow", text, message, fix)
    return list(warnings.values())


def _covers(allowance: Allowance, finding: Finding) -> bool:
    """Return whether the allowance has the finding's code, and a pattern that matches its subject."""
    if allowance.code != finding.code:
        return False
    # Only `*` is special: C++ names are full of `?`, and requirements of `[`.
    pattern = allowance.subject.replace("[", "[[]").replace("?", "[?]")
    if finding.code in ("missing-symbol", "missing-kernel"):
        # A mangled name is hard to type into a shell, so `at::f` does as well.
        return fnmatchcase(finding.subject, pattern) or fnmatchcase(plain_name(finding.subject), pattern)
    return fnmatchcase(finding.subject.lower(), pattern.lower())
