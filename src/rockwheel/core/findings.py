"""What a check says about a wheel or a tree."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    file: str
    subject: str
    message: str
    fix: str
    chain: tuple[str, ...] = ()
    """The imports that lead from an extension to the fault."""
    allowed: str | None = None
    """The recorded reason, when an allowance turned this error into a warning."""
    cause: str | None = None
    """Findings of one code with the same cause are shown as one. Where it is None, the subject is the cause."""


@dataclass(frozen=True)
class Skipped:
    """A check that could not run."""

    check: str
    reason: str


@dataclass(frozen=True)
class Allowance:
    """Permission for one finding to pass as a warning."""

    code: str
    subject: str
    reason: str


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Errors first, and otherwise in the order given."""
    groups: dict[tuple[str | None, ...], list[Finding]] = {}
    for each in sorted(findings, key=lambda finding: finding.severity):
        groups.setdefault(
            (each.severity, each.code, each.cause or each.subject.lower(), each.allowed), []
        ).append(each)
    return list(groups.values())


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
