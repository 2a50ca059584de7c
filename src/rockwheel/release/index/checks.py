"""Verifies the sets of an index, each only once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.core.progress import Progress
from rockwheel.release.index.record import IndexRecord
from rockwheel.release.index.result import IndexResult, differs_from_report
from rockwheel.release.reports import report_or_warning
from rockwheel.release.wheel_sets import group_into_sets, verify_set
from rockwheel.system.snapshot import fingerprint

Hashes = dict[Path, str]
"""This maps wheels to their SHA-256."""


class SetChecks:
    """Runs the checks for one index. What passes goes into its record, and the errors into its result."""

    def __init__(
        self,
        progress: Progress,
        record: IndexRecord,
        result: IndexResult,
        targets: Sequence[str],
        allow: Sequence[Allowance],
    ) -> None:
        self._progress = progress
        self._record = record
        self._result = result
        self._targets = targets
        self._allow = allow
        self._failed_fingerprints: set[str] = set()
        """The sets with these fingerprints have failed their checks in this run."""

    def fingerprint(self, hashes: Mapping[Path, str]) -> str:
        return fingerprint([self._targets, sorted((wheel.name, digest) for wheel, digest in hashes.items())])

    def passes(self, hashes: Mapping[Path, str], available_wheels: Sequence[Path]) -> bool:
        """Return whether a set passes its checks, which run only once for the same bytes and targets.

        `hashes` holds the set's wheels. What they require is found among `available_wheels`.
        """
        key = self.fingerprint(hashes)
        if key in self._record.verified:
            return True
        if key not in self._failed_fingerprints and self._verify(hashes, available_wheels):
            self._record.verified.add(key)
            return True
        self._failed_fingerprints.add(key)
        return False

    def _verify(self, hashes: Mapping[Path, str], available_wheels: Sequence[Path]) -> bool:
        """Run the checks on a set, add its errors to the result, and return whether it had none."""
        (wheels,) = group_into_sets(hashes)
        self._progress.update(f"verifying {wheels[0].name}")
        stored_reports = []
        errors = []
        for wheel in wheels:
            stored = report_or_warning(self._progress, wheel)
            if stored:
                stored_reports.append(stored)
                if stored.sha256 not in (None, hashes[wheel]):
                    errors.append(differs_from_report(wheel))
        try:
            reports = verify_set(wheels, stored_reports, available_wheels, self._allow, self._targets)
        except UsageError as error:
            self._result.unreadable.append(error)
            return False
        for report in reports:
            errors += [
                replace(finding, message=f"{finding.message} The index leaves out {report.path}.")
                for finding in report.findings
                if finding.severity == "error"
            ]
        self._result.refused += errors
        return not errors
