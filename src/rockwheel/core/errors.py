"""Defines the errors that end a command, one class for each exit code."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import ClassVar

from rockwheel.core.findings import Finding


class RockwheelError(Exception):
    """A failure that the user can act on. `message` says what went wrong, and `fix` what to do."""

    exit_code: ClassVar[int]

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    def to_json(self) -> dict[str, str]:
        return {"message": self.message, "fix": self.fix}


class RefusedError(RockwheelError):
    """A check stopped the work before there was a wheel to attach its findings to."""

    exit_code = 1

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings[0].message, self.findings[0].fix)


class UsageError(RockwheelError):
    """The command line is wrong, or an input cannot be read."""

    exit_code = 2


class HostError(RockwheelError):
    """The machine lacks something, such as a tool, disk space or the network."""

    exit_code = 3


class PatchConflictError(RockwheelError):
    """A patch does not fit the tree."""

    exit_code = 4


class ToolError(RockwheelError):
    """A build tool failed."""

    exit_code = 5


class InterruptedByUserError(RockwheelError):
    """The user pressed Ctrl-C, or CI cancelled the job."""

    exit_code = 130


def as_one(errors: Sequence[RockwheelError]) -> RockwheelError | None:
    """Join errors into one with all their messages and the first one's exit code and fix. No errors give None."""
    if not errors:
        return None
    messages = dict.fromkeys(error.message for error in errors)
    return type(errors[0])(" ".join(messages), errors[0].fix)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return "Did you mean X? " for the known word nearest to a mistyped name, or "" if none is near."""
    by_lower_case = {word.lower(): word for word in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[nearest[0]]}? " if nearest else ""
