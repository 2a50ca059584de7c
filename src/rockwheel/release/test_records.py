"""Writes and reads the records of `rockwheel test`, which lie in a `.tests` folder beside the wheel.

Each run adds files of its own, and no file is ever changed. So the records of several machines are merged by
copying their folders over one another.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from rockwheel.core.errors import UsageError
from rockwheel.core.shards import parse_shard
from rockwheel.system.files import write_if_changed
from rockwheel.system.text import read_text

Status = Literal["passed", "failed", "incomplete"]
"""A run is incomplete if nothing failed, but a part of the suite did not run."""


@dataclass(frozen=True)
class Card:
    """Names the kind of GPU on which tests ran."""

    target: str
    name: str = ""
    """This is the driver's name for it, such as `AMD Radeon RX 9070 XT`. It is empty if no test told it."""


@dataclass(frozen=True)
class Counts:
    """Counts the tests of a suite by how they ended. Each test is counted once."""

    passed: int = 0
    failed: int = 0
    crashed: int = 0
    timed_out: int = 0
    skipped: int = 0
    known_failures: int = 0
    now_passing: int = 0
    """These are listed as known failures, and passed."""
    not_run: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(left + right for left, right in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        """Spell the counts for people, as in `120 passed, 1 crashed`."""
        labelled = {
            "failed": self.failed,
            "crashed": self.crashed,
            "timed out": self.timed_out,
            "skipped": self.skipped,
            "known to fail": self.known_failures,
            "now passing": self.now_passing,
            "not run": self.not_run,
        }
        others = [f"{count} {label}" for label, count in labelled.items() if count]
        return ", ".join([f"{self.passed} passed", *others])


class SuiteSummary(BaseModel, frozen=True, defer_build=True):
    """Says what one run did of the project's own test suite."""

    shard: Annotated[str, AfterValidator(lambda text: str(parse_shard(text)))] = "1/1"
    files: tuple[str, ...] = ()
    counts: Counts = Counts()
    failures: tuple[str, ...] = ()
    """These tests failed, crashed or timed out, and were not known to."""


class RunRecord(BaseModel, frozen=True, defer_build=True):
    """Says how one run of `rockwheel test` ended for one wheel, on one kind of card or on none."""

    format: Literal[1]
    wheels: Annotated[dict[str, str], Field(min_length=1)]
    """This maps the file names of the wheel, and of the device wheels installed with it, to their SHA-256."""
    finished: AwareDatetime
    status: Status
    card: Card | None = None
    passed: tuple[str, ...] = ()
    """This and the next two fields name the import and the smoke tests."""
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    suite: SuiteSummary | None = None
    inherited_from: dict[str, str] = {}
    """If `split` or `promote` has made `wheels` since, this names the wheels that were run, in the same way."""
    before_split: bool = False
    """The run was of the fat wheel. A split changes how GPU code is loaded, so such a run vouches for nothing."""

    def to_json(self) -> dict[str, object]:
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class StoredRecords:
    """Holds what a wheel's `.tests` folder says about it."""

    records: tuple[RunRecord, ...]
    """These are about the wheel's present bytes. The oldest comes first."""
    unreadable: tuple[Path, ...]
    """These files are damaged, or have a newer format."""


def records_folder(wheel: Path) -> Path:
    return wheel.with_suffix(".tests")


def read_records(wheel: Path, sha256_by_name: Mapping[str, str]) -> StoredRecords:
    """Read the records beside a wheel, and leave out those that are about other bytes.

    `sha256_by_name` must cover the wheel and its device wheels, by their file names. It may have others too.
    """
    records, unreadable = [], []
    for file in sorted(records_folder(wheel).glob("*.json")):
        try:
            record = RunRecord.model_validate_json(read_text(file))
        except (UsageError, ValueError):
            unreadable.append(file)
            continue
        if wheel.name in record.wheels and record.wheels.items() <= sha256_by_name.items():
            records.append(record)
    return StoredRecords(tuple(sorted(records, key=lambda record: record.finished)), tuple(unreadable))


def write_records(wheel: Path, records: Iterable[RunRecord]) -> None:
    """Add records to those beside a wheel. A file is named after its content, so none replaces another."""
    for record in records:
        content = record.model_dump_json(indent=1).encode() + b"\n"
        name = f"{record.finished:%Y%m%d}-{hashlib.sha256(content).hexdigest()[:12]}.json"
        write_if_changed(records_folder(wheel) / name, content)
