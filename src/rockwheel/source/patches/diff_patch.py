"""Applies a patch that is a unified diff: a cherry-pick, or a file from `git format-patch` or `git diff`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from rockwheel.core.errors import UsageError
from rockwheel.core.report import PatchResult
from rockwheel.formats.errors import FormatError
from rockwheel.formats.sources.diffs import Diff, FileDiff, Hunk, parse_diffs
from rockwheel.source.patches.hunks import locate
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.text_file import ConflictError
from rockwheel.system.text import inside_the_tree


@dataclass(frozen=True)
class DiffPatch:
    """Holds one diff, with what is needed to recognise it in a tree where later changes have rewritten it."""

    name: str
    diff: Diff
    upstream: tuple[str, ...] = ()
    followed_by: tuple[Diff, ...] = ()
    """These diffs come after this one in its folder."""
    in_history: bool = False
    """The diff's commit is an ancestor of the tree's HEAD."""

    @property
    def digest(self) -> str:
        """Return a hash of the diff, by which the record of patches notices that a patch file has changed."""
        return hashlib.sha256(repr(self.diff).encode("utf-8", "surrogateescape")).hexdigest()

    def apply(self, overlay: Overlay) -> PatchResult:
        """Make the changes that the tree lacks. On a conflict, raise ConflictError and change nothing."""
        commit = self.diff.commit
        if self._is_present_under_later_diffs(overlay):
            return PatchResult(self.name, "present", commit=commit)
        try:
            _apply_files(overlay.trial_copy(), self.name, self.diff.files)
        except ConflictError:
            if self.in_history:
                return PatchResult(self.name, "present", "it is in the tree's history", commit=commit)
            raise
        files = _apply_files(overlay, self.name, self.diff.files)
        return PatchResult(self.name, "applied" if files else "present", files=files, commit=commit)

    def _is_present_under_later_diffs(self, overlay: Overlay) -> bool:
        """Return whether the tree has this diff once the later diffs of its series are taken out of its files."""
        own_paths = {path for file in self.diff.files for path in file.paths}
        later_files = [file for diff in self.followed_by for file in diff.files if own_paths & file.paths]
        if not later_files:
            return False
        trial = overlay.trial_copy()
        try:
            _apply_files(trial, self.name, [file.reversed() for file in reversed(later_files)])
            return not _apply_files(trial, self.name, self.diff.files)
        except ConflictError:
            return False


def read_diffs(text: str, origin: str) -> list[Diff]:
    """Parse a patch's text, and refuse one that reaches outside the tree. `origin` names it in the error."""
    try:
        diffs = parse_diffs(text)
        for diff in diffs:
            for file in diff.files:
                for path in file.paths:
                    inside_the_tree(path)
    except (FormatError, ValueError) as error:
        raise UsageError(
            f"{origin} cannot be used: {error}.",
            "Make it again with `git format-patch`, or apply it to your checkout with git.",
        ) from error
    return diffs


def _apply_files(overlay: Overlay, patch: str, file_diffs: Sequence[FileDiff]) -> tuple[str, ...]:
    """Apply the diffs of these files to the overlay, and return the names of the files that changed."""
    first_new_edit = len(overlay.edits)
    for file_diff in file_diffs:
        old, new, hunks = file_diff.old, file_diff.new, file_diff.hunks
        if old and new:
            if old != new:
                _copy_or_rename(overlay, patch, old, new, keep_old=file_diff.copied)
            _apply_hunks(overlay, patch, new, hunks)
        elif new:
            _create(overlay, patch, new, [line for hunk in hunks for line in hunk.new_lines])
        elif old:
            _delete(overlay, patch, old, [line for hunk in hunks for line in hunk.old_lines])
    return tuple(dict.fromkeys(edit.file for edit in overlay.edits[first_new_edit:]))


def _create(overlay: Overlay, patch: str, name: str, lines: list[str]) -> None:
    """Add the file, unless the tree has it already with the same lines."""
    file = overlay.existing_file(name)
    if file is None:
        overlay.create(name, patch, lines)
    elif file.lines != lines:
        raise ConflictError(name, "new file", "the tree has a different file of that name")


def _delete(overlay: Overlay, patch: str, name: str, expected_lines: list[str]) -> None:
    """Remove the file if it is still there, provided that it has the lines that the diff removes."""
    file = overlay.existing_file(name)
    if file is None:
        return
    if file.lines != expected_lines:
        raise ConflictError(name, "deleted file", "the tree's file has other content")
    overlay.delete(file, patch)


def _copy_or_rename(overlay: Overlay, patch: str, old: str, new: str, *, keep_old: bool) -> None:
    """Give the old file's lines to the new name, unless the tree shows that this has happened already."""
    old_file = overlay.existing_file(old)
    if old_file is None or (keep_old and overlay.existing_file(new)):
        return
    _create(overlay, patch, new, old_file.lines)
    overlay.file(new).executable = old_file.executable
    if not keep_old:
        overlay.delete(old_file, patch)


def _apply_hunks(overlay: Overlay, patch: str, name: str, hunks: Sequence[Hunk]) -> None:
    """Apply one file's hunks from top to bottom, passing over those that the file has already."""
    file = overlay.existing_file(name)
    if file is None:
        raise ConflictError(name, "#1", "the tree has no such file")
    shift = earliest = 0
    for number, hunk in enumerate(hunks, 1):
        title = f"#{number} at line {hunk.old_line}"
        placement = locate(hunk, file.lines, shift, earliest)
        if placement is None:
            raise ConflictError(name, title, "its lines are not there, or it is unclear which are meant")
        shift = placement.start - (hunk.new_line - 1)
        earliest = placement.start + 1
        if placement.replacement is not None:
            overlay.edit(file, patch, title, placement.start, placement.stop, placement.replacement)
