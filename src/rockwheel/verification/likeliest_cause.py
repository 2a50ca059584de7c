"""Orders an environment's findings by how well each one explains a failed import."""

from collections.abc import Iterable
from typing import NamedTuple

from rockwheel.core.findings import Finding, FindingCode
from rockwheel.core.report import WheelReport
from rockwheel.verification.distributions.scan import is_program

# A cause stands before the symptoms that it brings: a lost file or a wrong version shows as missing symbols too.
_CAUSES_BEFORE_SYMPTOMS: tuple[FindingCode, ...] = (
    "wrong-python",
    "wrong-machine",
    "no-gpu-support",
    "bad-requirement",
    "record-mismatch",
    "bad-binary",
    "wrong-runtime",
    "debug-runtime",
    "bad-preload",
    "missing-dll",
    "duplicate-dll",
    "missing-symbol",
    "wrong-numpy",
    "missing-module",
    "bad-extension",
)
# An edited script, or a card without kernels, seldom stops an import.
_SELDOM_THE_CAUSE = ("changed", "device package")


class _Rank(NamedTuple):
    """Findings are sorted by these fields, in this order. A lower value is a likelier cause."""

    is_warning: bool
    is_in_pure_python: bool
    place_of_code: int
    minus_binaries: int
    """Where two packages have one fault, the user is probably asking about the larger."""


def by_likelihood(reports: Iterable[WheelReport]) -> list[Finding]:
    """Return the findings of all the reports, with the likeliest cause of a failed import first."""
    ranked = [(_rank(report, finding), finding) for report in reports for finding in report.findings]
    return [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])]


def _rank(report: WheelReport, finding: Finding) -> _Rank:
    """Return the finding's sort key, which is lower for a likelier cause of a failed import."""
    has_libraries = any(not is_program(binary.path) for binary in report.binaries)
    place = len(_CAUSES_BEFORE_SYMPTOMS)
    if finding.code in _CAUSES_BEFORE_SYMPTOMS and finding.cause not in _SELDOM_THE_CAUSE:
        place = _CAUSES_BEFORE_SYMPTOMS.index(finding.code)
    return _Rank(
        is_warning=finding.severity != "error",
        is_in_pure_python=not (has_libraries or report.gpu_targets),
        place_of_code=place,
        minus_binaries=-len(report.binaries),
    )
