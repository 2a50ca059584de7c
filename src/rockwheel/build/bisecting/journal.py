"""Stores what a search has learnt, so that it resumes after a kill."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rockwheel.build.bisecting.symptoms import Symptom
from rockwheel.source.git_bisect import Verdict
from rockwheel.system.state import load_state, save_state


@dataclass(frozen=True)
class Failure:
    """Describes the failure that a search looks for, as the bad commit shows it."""

    symptom: Symptom
    arch: str
    python: str
    source: str | None = None
    """If an object file has failed, it is made from this file of the checkout."""


@dataclass(frozen=True)
class Trial:
    """Says what one commit turned out to be. The field names are the keys of the JSON."""

    commit: str
    verdict: Verdict
    reason: str | None
    """A commit that is bad or was skipped has its error here."""
    seconds: float


@dataclass
class Journal:
    """Holds the progress of one search."""

    inputs: str
    """This digest covers all that decides a verdict, besides the commit."""
    failure: Failure | None = None
    trials: dict[str, Trial] = field(default_factory=dict)
    """The key is the hash of the commit's files, so that a roll-up or a revert needs no trial of its own."""

    @classmethod
    def load(cls, file: Path, inputs: str) -> "Journal":
        """Return the stored journal, or an empty one if that is absent, damaged or about another search."""
        try:
            journal = TypeAdapter(cls).validate_python(load_state(file))
        except ValidationError:
            return cls(inputs)
        return journal if journal.inputs == inputs else cls(inputs)

    def save(self, file: Path) -> None:
        save_state(file, asdict(self))
