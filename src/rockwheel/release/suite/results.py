"""Defines how one test ended, and turns a suite's results into counts and findings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rockwheel.core.findings import Finding
from rockwheel.release.test_records import Counts

Outcome = Literal[
    "passed", "failed", "crashed", "timed_out", "skipped", "known_failures", "now_passing", "not_run"
]
"""These are the fields of `Counts`."""

_LONGEST_HEADLINE = 300


@dataclass(frozen=True)
class Result:
    """Says how one test ended. Its texts are masked already."""

    test: str
    """This is pytest's name for the test. It is a file's path if that file's tests could not be listed."""
    outcome: Outcome
    reason: str = ""
    details: str = ""
    """This holds a failure's traceback and output."""
    seconds: float = 0

    @property
    def file(self) -> str:
        return self.test.partition("::")[0]

    @property
    def is_failure(self) -> bool:
        return self.outcome in ("failed", "crashed", "timed_out")

    @property
    def headline(self) -> str:
        """Return the start of the reason, which for a comparison of tensors goes on for many lines."""
        return self.reason.partition("\n")[0][:_LONGEST_HEADLINE]


def count(results: Sequence[Result]) -> Counts:
    return Counts(**Counter[str](result.outcome for result in results))


def findings(results: Sequence[Result], project: str, log: Path | None) -> Iterator[Finding]:
    """Yield a finding for each failure, for each known failure that passed, and for the tests that never ran."""
    for result in results:
        if result.is_failure:
            yield Finding(
                "test-failed",
                "error",
                result.file,
                result.test,
                result.headline,
                f"Read its output in {log}. To accept the failure, list it in a --known-failures file.",
                cause=result.headline if result.outcome == "failed" else None,
            )
        elif result.outcome == "now_passing":
            yield Finding(
                "known-failure-passed",
                "warning",
                result.file,
                result.test,
                f"The test passed, but it is {result.reason}",
                "Remove it from that list, or narrow the entry's versions or targets.",
                cause=result.reason,
            )
    if not_run := [result for result in results if result.outcome == "not_run"]:
        files = list(dict.fromkeys(result.file for result in not_run))
        yield Finding(
            "suite-incomplete",
            "error",
            files[0],
            project,
            f"Tests of {', '.join(files)} did not run. {not_run[0].reason}",
            "Remove that cause. If it is time, raise --total-time-limit or share the suite out with --shard.",
        )
