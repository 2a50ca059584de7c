"""One error class for each exit code."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import ClassVar

from rockwheel.core.findings import Finding


class RockwheelError(Exception):
    """A failure that the user can act on: what went wrong, and what to do."""

    exit_code: ClassVar[int]

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    def to_json(self) -> dict[str, str]:
        return {"message": self.message, "fix": self.fix}


class RefusedError(RockwheelError):
    """A check stopped the work before there was a wheel to attach findings to."""

    exit_code = 1

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings[0].message, self.findings[0].fix)


class UsageError(RockwheelError):
    """Wrong usage, or input that cannot be read."""

    exit_code = 2


class HostError(RockwheelError):
    """The machine is not ready."""

    exit_code = 3


class PatchConflictError(RockwheelError):
    """A patch does not fit the tree."""

    exit_code = 4


class ToolError(RockwheelError):
    """A build tool failed."""

    exit_code = 5


class InterruptedByUserError(RockwheelError):
    """Ctrl-C."""

    exit_code = 130


def as_one(errors: Sequence[RockwheelError]) -> RockwheelError | None:
    """Every message, with the first error's exit code and fix."""
    messages = " ".join(dict.fromkeys(error.message for error in errors))
    return type(errors[0])(messages, errors[0].fix) if errors else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The start of a fix that names the nearest known word, or nothing."""
    spelled = {word.lower(): word for word in known}
    nearest = get_close_matches(name.lower(), spelled, n=1)
    return f"Did you mean {spelled[nearest[0]]}? " if nearest else ""
