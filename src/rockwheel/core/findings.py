"""Defines what a check says about a wheel or a source tree, and how a user accepts a known fault."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

Severity = Literal["error", "warning"]

# mypy refuses a finding whose code is not listed here, and a test compares the list with docs/findings.md.
FindingCode = Literal[
    "already-published",
    "bad-archive",
    "bad-binary",
    "bad-device-wheel",
    "bad-extension",
    "bad-kpack",
    "bad-metadata",
    "bad-path",
    "bad-preload",
    "bad-requirement",
    "bad-split-binary",
    "build-path",
    "damaged-wheel",
    "dead-import",
    "debug-runtime",
    "duplicate-dll",
    "external-runtime",
    "extra-gpu-target",
    "feature-dropped",
    "hotfix-breaks-companion",
    "import-failed",
    "incomplete-set",
    "inherited-constructor",
    "kernel-without-header",
    "known-failure-passed",
    "missing-dll",
    "missing-gpu-target",
    "missing-header",
    "missing-kernel",
    "missing-kernels",
    "missing-license",
    "missing-module",
    "missing-symbol",
    "multiple-openmp",
    "newer-windows",
    "no-gpu-support",
    "not-as-staged",
    "not-installed-by-cmake",
    "outdated-runtime",
    "record-mismatch",
    "stale-file",
    "suite-incomplete",
    "test-failed",
    "unoptimised-kernels",
    "unused-allowance",
    "version-sorts-lower",
    "wrong-machine",
    "wrong-numpy",
    "wrong-python",
    "wrong-runtime",
]


class _StoredAsText:
    """Tells pydantic to accept any text, since a report from another release may have other codes."""

    @staticmethod
    def __get_pydantic_core_schema__(_annotation: object, schema_for: Callable[[type], object]) -> object:
        return schema_for(str)


@dataclass(frozen=True)
class Finding:
    """A finding describes one fault: where it is, what is wrong, and how to fix it."""

    code: Annotated[FindingCode, _StoredAsText]
    severity: Severity
    file: str
    subject: str
    """The subject names what the fault is about, such as a DLL. `--allow CODE:SUBJECT` matches it."""
    message: str
    fix: str
    chain: tuple[str, ...] = ()
    """The chain lists the imports that lead from an extension to the fault."""
    allowed: str | None = None
    """This holds the user's reason if an allowance turned the error into a warning."""
    cause: str | None = None
    """Findings of one code with the same cause are shown as one. The subject serves if this is None."""


@dataclass(frozen=True)
class Skipped:
    """This records a check that could not apply. `check_options.CHECKS` lists the names of such checks."""

    check: str
    reason: str


@dataclass(frozen=True)
class Allowance:
    """An allowance lets the errors with this code and subject pass as warnings."""

    code: str
    subject: str
    reason: str


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings that share a cause. Errors come first, and the order is otherwise unchanged."""
    groups: dict[tuple[str | None, ...], list[Finding]] = {}
    for finding in errors_first(findings):
        cause = finding.cause or finding.subject.lower()
        groups.setdefault((finding.severity, finding.code, cause, finding.allowed), []).append(finding)
    return list(groups.values())


def errors_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the errors and then the warnings, each in the order given."""
    return sorted(findings, key=lambda finding: finding.severity != "error")


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
