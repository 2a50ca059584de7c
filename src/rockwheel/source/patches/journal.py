"""What rockwheel changed in a tree. It serves undoing alone: a patch's status comes from the tree."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.draft import Splice
from rockwheel.system.files import is_link
from rockwheel.system.state import STATE_FOLDER


def journal_name(tree: Path) -> str:
    """In git's folder where there is one: `git clean -x` would take the journal and leave the patches."""
    plain = f"{STATE_FOLDER}/patches.json"
    in_git = (tree / ".git").is_dir() and not is_link(tree / ".git") and not (tree / plain).exists()
    return ".git/rockwheel-patches.json" if in_git else plain


@dataclass(frozen=True)
class AppliedDiff:
    digest: str
    commit: str | None
    lasting: bool
    """`patch` and `checkout` apply for good. What `build` applies goes once a build no longer asks for it."""


@dataclass(frozen=True)
class Journal:
    format: Literal[1] = 1
    splices: tuple[Splice, ...] = ()
    """Oldest first."""
    unfinished: tuple[str, ...] = ()
    """Patches that were being written. Only a killed run leaves any, and the next run starts them afresh."""
    diffs: dict[str, AppliedDiff] = field(default_factory=dict)
    fleeting: tuple[str, ...] = ()
    """The other patches that only `build` has asked for, and that go in the same way."""

    @property
    def patches(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(splice.patch for splice in self.splices))

    def encode(self) -> bytes | None:
        """None where there is nothing to keep."""
        return json.dumps(asdict(self), indent=1).encode() if self.splices else None


@cache
def _validator() -> TypeAdapter[Journal]:
    return TypeAdapter(Journal)


def read_journal(tree: Path) -> Journal:
    path = tree / journal_name(tree)
    try:
        return _validator().validate_python(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return Journal()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it a readable file.") from error
    except ValueError as error:
        raise UsageError(
            f"{path} is damaged, or comes from a newer rockwheel.",
            "Upgrade rockwheel, or delete the file: the tree then keeps its patches, but cannot be reverted.",
        ) from error
