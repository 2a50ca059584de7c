"""The record of what rockwheel changed in a tree. It serves undoing alone: a status comes from the tree."""

import json
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.overlay import ConflictError, LineEdit, Overlay
from rockwheel.system.files import is_link
from rockwheel.system.state import STATE_FOLDER


class AppliedDiff(BaseModel):
    model_config = ConfigDict(defer_build=True)
    digest: str
    commit: str | None
    lasting: bool = True


class Record(BaseModel):
    """`lasting` and `fleeting` mark what a build applied, when builds still patched the checkout."""

    model_config = ConfigDict(defer_build=True)
    format: Literal[1] = 1
    edits: tuple[LineEdit, ...] = Field((), alias="splices")
    """Oldest first."""
    unfinished: tuple[str, ...] = ()
    """Patches that were being written. Only a killed run leaves any, and the next run starts them afresh."""
    diffs: dict[str, AppliedDiff] = {}
    fleeting: tuple[str, ...] = ()

    @property
    def patches(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(edit.patch for edit in self.edits))

    @property
    def left_by_builds(self) -> set[str]:
        return {*self.fleeting, *(name for name, diff in self.diffs.items() if not diff.lasting)}

    def encode(self) -> bytes | None:
        """None where there is nothing to keep."""
        return json.dumps(self.model_dump(by_alias=True), indent=1).encode() if self.edits else None

    def undo(self, overlay: Overlay, patch: str, *, to_redo: bool = False) -> tuple[str, ...]:
        """The files that changed. Lines that are gone, as after a `git checkout`, need no undoing.

        A diff that is about to be applied again deals with what is left of its lines itself.
        """
        edits = [edit for edit in reversed(self.edits) if edit.patch == patch]
        missed = [edit for edit in edits if not overlay.entry(edit.file).undo(edit)]
        mark = re.compile(rf"rockwheel: {re.escape(patch)}(?![\w-])")
        for edit in missed:
            source = overlay.entry(edit.file)
            if patch in self.diffs:
                line = None if to_redo else source.remnant(edit)
            else:  # upstream's fix may have the same lines as ours, so only our comment counts
                line = next((at for at, text in enumerate(source.lines, 1) if mark.search(text)), None)
            if line:
                raise ConflictError(
                    f"{edit.file}, hunk '{edit.hunk}': the patched lines near line {line} were edited"
                )
        return tuple(sorted({edit.file for edit in edits if edit not in missed}))


def record_name(tree: Path) -> str:
    """In git's folder where there is one: `git clean -x` would take the record and leave the patches."""
    plain = f"{STATE_FOLDER}/patches.json"
    in_git = (tree / ".git").is_dir() and not is_link(tree / ".git") and not (tree / plain).exists()
    return ".git/rockwheel-patches.json" if in_git else plain


def read_record(tree: Path) -> Record:
    path = tree / record_name(tree)
    try:
        return Record.model_validate(json.loads(path.read_bytes()) if path.exists() else {})
    except ValueError as error:
        raise UsageError(
            f"{path} is damaged, or comes from a newer rockwheel.",
            "Upgrade rockwheel, or delete the file: the tree then keeps its patches, but cannot be reverted.",
        ) from error
