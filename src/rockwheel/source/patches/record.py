"""Stores what `rockwheel patch` changed in a tree, so that it can be undone.

A patch's status never comes from this record, but from the tree's content.
"""

import json
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.text_file import ConflictError, LineEdit, TextFile
from rockwheel.system.files import is_link
from rockwheel.system.state import STATE_FOLDER


class AppliedDiff(BaseModel):
    """Identifies the version of a diff that was applied."""

    model_config = ConfigDict(defer_build=True)
    digest: str
    commit: str | None
    requested_by_user: bool = Field(default=True, alias="lasting")
    """This is false for a diff that a build of rockwheel 0.1 left in the tree."""


class Record(BaseModel):
    """Lists the edits that patches have made in one tree. The aliases are the keys in the stored file."""

    model_config = ConfigDict(defer_build=True)
    format: Literal[1] = 1
    edits: tuple[LineEdit, ...] = Field(default=(), alias="splices")
    """The oldest edit comes first."""
    unfinished: tuple[str, ...] = ()
    """A killed run was writing these patches. The next run undoes them and starts afresh."""
    diffs: dict[str, AppliedDiff] = {}
    pattern_patches_left_by_builds: tuple[str, ...] = Field(default=(), alias="fleeting")

    @property
    def patches(self) -> tuple[str, ...]:
        """Return the names of the recorded patches, oldest first."""
        return tuple(dict.fromkeys(edit.patch for edit in self.edits))

    @property
    def left_by_builds(self) -> set[str]:
        """Return the patches that a build of rockwheel 0.1 left in the tree. They stay only if asked for again."""
        diffs = [name for name, diff in self.diffs.items() if not diff.requested_by_user]
        return {*self.pattern_patches_left_by_builds, *diffs}

    def encode(self) -> bytes | None:
        """Return the file's content, or None if there is no edit and so no need for a file."""
        return json.dumps(self.model_dump(by_alias=True), indent=1).encode() if self.edits else None

    def undo(self, overlay: Overlay, patch: str, *, will_reapply: bool = False) -> tuple[str, ...]:
        """Undo a patch's edits in the overlay, and return the files that changed.

        An edit that is gone, as after `git checkout`, needs no undoing. One that the user has altered raises
        ConflictError, unless it belongs to a diff that is about to be applied again and will judge it then.
        """
        changed_files = set()
        missing_edits = []
        for edit in reversed(self.edits):
            if edit.patch != patch:
                continue
            if overlay.file(edit.file).undo(edit):
                changed_files.add(edit.file)
            else:
                missing_edits.append(edit)

        for edit in missing_edits:
            file = overlay.file(edit.file)
            if patch in self.diffs:
                line = None if will_reapply else file.find_remnant(edit)
            else:  # Upstream's fix may have the same lines as the patch, so only the patch's comment counts.
                line = _find_marker_comment(file, patch)
            if line:
                raise ConflictError(edit.file, edit.hunk, f"the patched lines near line {line} were edited")
        return tuple(sorted(changed_files))


def _find_marker_comment(file: TextFile, patch: str) -> int | None:
    """Return the number of the first line with the comment `rockwheel: <patch>`, if there is one."""
    marker = re.compile(rf"rockwheel: {re.escape(patch)}(?![\w-])")
    for number, line in enumerate(file.lines, 1):
        if marker.search(line):
            return number
    return None


def record_name(tree: Path) -> str:
    """Return the record's path in the tree.

    It goes into git's folder where there is one, since `git clean -x` would remove it and leave the patches.
    """
    outside_git = f"{STATE_FOLDER}/patches.json"
    has_git_folder = (tree / ".git").is_dir() and not is_link(tree / ".git")
    if has_git_folder and not (tree / outside_git).exists():
        return ".git/rockwheel-patches.json"
    return outside_git


def read_record(tree: Path) -> Record:
    """Return the tree's record, which is empty if rockwheel has not patched the tree."""
    path = tree / record_name(tree)
    try:
        return Record.model_validate(json.loads(path.read_bytes()) if path.exists() else {})
    except ValueError as error:
        raise UsageError(
            f"{path} is damaged, or comes from a newer rockwheel.",
            "Upgrade rockwheel, or delete the file: the tree then keeps its patches, but cannot be reverted.",
        ) from error
