"""Orders an environment's errors by how well each explains a failed import."""

from collections.abc import Iterable

from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport

# A cause stands before the symptoms that it brings: a lost file or a wrong version shows as missing symbols too.
_ORDER = (
    "wrong-python",
    "wrong-machine",
    "bad-requirement",
    "record-mismatch",
    "bad-binary",
    "wrong-runtime",
    "debug-runtime",
    "missing-dll",
    "duplicate-dll",
    "missing-symbol",
    "bad-extension",
)


def by_likelihood(reports: Iterable[WheelReport]) -> list[Finding]:
    def rank(report: WheelReport, finding: Finding) -> tuple[bool, bool, int, int]:
        is_native = any(not binary.path.lower().endswith(".exe") for binary in report.binaries)
        # An edited script, or a card without kernels, seldom stops an import.
        harmless = finding.cause in ("changed", "device package")
        place = _ORDER.index(finding.code) if finding.code in _ORDER and not harmless else len(_ORDER)
        # Of two packages with one fault, the user is asking about the larger.
        return (
            finding.severity != "error",
            not (is_native or report.gpu_targets),
            place,
            -len(report.binaries),
        )

    ranked = [(rank(report, finding), finding) for report in reports for finding in report.findings]
    return [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])]
