"""Defines what an index remembers about each build, so that its page can show one whose wheels are gone.

These classes are part of the format of `published.json`.
"""

from datetime import date
from typing import Any

from pydantic import BaseModel

from rockwheel.release.test_records import Status


class Change(BaseModel, frozen=True):
    """Says how one input differs from the previous build's. A side is None if its build lacks the input."""

    subject: str
    old: str | None
    new: str | None


class CardResult(BaseModel, frozen=True):
    """Says how a build's tests ended on one kind of card."""

    target: str | None
    """This is None for tests that ran without a GPU."""
    card: str
    """This is the driver's name for the card. It may be empty."""
    status: Status
    suite_counts: str | None
    """This is a text such as `120 passed, 1 crashed`, or None if the project's own suite did not run."""


class Build(BaseModel):
    """Describes one set of wheels. What neither the wheel nor a file beside it has told is None or empty."""

    sha256: str | None = None
    """The description is about the main wheel with this hash."""
    day: date | None = None
    repository: str | None = None
    commit: str | None = None
    has_uncommitted_changes: bool = False
    sdk: str | None = None
    targets: tuple[str, ...] = ()
    pins: dict[str, str] = {}
    """This has the exact version that the wheel requires of each other project."""
    previous_version: str | None = None
    """The changes are those since this version, which was published last for the same project and Python."""
    changes: tuple[Change, ...] = ()
    knows_all_changes: bool = False
    """Both builds had a build record. Otherwise only the commit, the SDK and the targets were compared."""
    tests: tuple[CardResult, ...] = ()
    build_record: dict[str, Any] | None = None
    """This is kept as long as a later build may be compared with it."""
