"""Reads the lists of known failures, and judges a test's result by them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rockwheel.config.suite_schema import NO_GPU, KnownFailure, KnownFailureList
from rockwheel.core.secrets import mask
from rockwheel.release.suite.results import Result
from rockwheel.system.text import read_model


@dataclass(frozen=True)
class _Entry:
    failure: KnownFailure
    file: Path
    pattern: re.Pattern[str]

    @property
    def explanation(self) -> str:
        return mask(f"listed in {self.file.name} as a known failure: {self.failure.reason}")


@dataclass(frozen=True)
class KnownFailures:
    """Holds the entries of several lists. If two name the same test, the later one counts."""

    entries: tuple[_Entry, ...] = ()

    @classmethod
    def read(cls, files: Iterable[Path]) -> "KnownFailures":
        entries = []
        for file in files:
            for failure in read_model(file, KnownFailureList).failure:
                entries.append(_Entry(failure, file, _compile(failure.tests)))
        return cls(tuple(entries))

    def applying_to(self, version: Version, python: str, target: str | None) -> "KnownFailures":
        """Return the entries for one wheel on one card, or on none. A pre-release counts as its release."""
        entries = (
            entry
            for entry in self.entries
            if version.base_version in SpecifierSet(entry.failure.versions)
            and python in SpecifierSet(entry.failure.python)
            and (not entry.failure.targets or (target or NO_GPU) in entry.failure.targets)
        )
        return KnownFailures(tuple(entries))

    def left_out(self, test: str) -> Result | None:
        """Return the result of a test that must not be run, or None for any other."""
        entry = self._entry_for(test)
        if entry and not entry.failure.run:
            return Result(test, "skipped", f"The test is not run, since it is {entry.explanation}")
        return None

    def judge(self, result: Result) -> Result:
        """Turn a listed test's failure into a known one, and its pass into news."""
        entry = self._entry_for(result.test)
        if entry and result.is_failure:
            return replace(result, outcome="known_failures", reason=f"The test is {entry.explanation}")
        if entry and result.outcome == "passed" and not entry.failure.flaky:
            return replace(result, outcome="now_passing", reason=entry.explanation)
        return result

    def _entry_for(self, test: str) -> _Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.pattern.match(test)), None)


def _compile(patterns: Iterable[str]) -> re.Pattern[str]:
    """Compile patterns that name tests, or the files, classes or parametrised functions that hold them.

    Only `*` is a wildcard, since pytest puts a test's parameters in brackets.
    """
    alternatives = "|".join(".*".join(map(re.escape, pattern.split("*"))) for pattern in patterns)
    return re.compile(rf"(?:{alternatives})(?:$|::|\[)")
