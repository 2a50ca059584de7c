"""A patch that is a unified diff: a cherry-pick, or a user's `git format-patch` file."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.report import PatchResult
from rockwheel.formats.errors import FormatError
from rockwheel.formats.sources.diffs import Diff, FileDiff, Hunk, parse_diffs
from rockwheel.source.patches.hunks import locate
from rockwheel.source.patches.overlay import ConflictError, Overlay
from rockwheel.system.text import inside_the_tree, read_text

SUFFIXES = (".patch", ".diff", ".mbox")


@dataclass(frozen=True)
class DiffPatch:
    name: str
    diff: Diff
    upstream: tuple[str, ...] = ()
    followed_by: tuple[Diff, ...] = ()
    """The rest of its series, which may have rewritten its lines in a tree that has them all."""
    in_history: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.diff).encode("utf-8", "surrogateescape")).hexdigest()

    def apply(self, overlay: Overlay) -> PatchResult:
        if self._buried_under_its_series(overlay):
            return self._result(())
        try:
            _apply(overlay.copy(), self.name, self.diff.files)
        except ConflictError:
            if not self.in_history:
                raise
            return PatchResult(self.name, "present", "it is in the tree's history", commit=self.diff.commit)
        return self._result(_apply(overlay, self.name, self.diff.files))

    def _result(self, files: tuple[str, ...]) -> PatchResult:
        return PatchResult(self.name, "applied" if files else "present", files=files, commit=self.diff.commit)

    def _buried_under_its_series(self, overlay: Overlay) -> bool:
        scratch = overlay.copy()
        ours = {path for file in self.diff.files for path in (file.old, file.new) if path}
        later = [file for diff in self.followed_by for file in diff.files if ours & {file.old, file.new}]
        try:
            for file in reversed(later):
                _apply(scratch, self.name, [file.reversed()])
            return bool(later) and not _apply(scratch, self.name, self.diff.files)
        except ConflictError:
            return False


def _apply(overlay: Overlay, patch: str, files: Sequence[FileDiff]) -> tuple[str, ...]:
    """The files that changed."""
    known = len(overlay.edits)
    for file in files:
        if file.new is None:
            _delete(overlay, patch, file)
        elif file.old is None:
            _create(overlay, patch, file.new, [line for hunk in file.hunks for line in hunk.side("+")])
        else:
            if file.old != file.new and (source := overlay.source(file.old)):
                if not (file.copied and overlay.source(file.new)):
                    _create(overlay, patch, file.new, source.lines)
                    overlay.entry(file.new).executable = source.executable
                if not file.copied:
                    overlay.delete(source, patch)
            _edit(overlay, patch, file.new, file.hunks)
    return tuple(dict.fromkeys(edit.file for edit in overlay.edits[known:]))


def _create(overlay: Overlay, patch: str, file: str, lines: list[str]) -> None:
    existing = overlay.source(file)
    if existing is None:
        overlay.create(file, patch, lines)
    elif existing.lines != lines:
        raise ConflictError(f"{file}, hunk 'new file': the tree has a different file of that name")


def _delete(overlay: Overlay, patch: str, file: FileDiff) -> None:
    if source := overlay.source(file.old or ""):
        if source.lines != [line for hunk in file.hunks for line in hunk.side("-")]:
            raise ConflictError(f"{file.old}, hunk 'deleted file': the tree's file has other content")
        overlay.delete(source, patch)


def _edit(overlay: Overlay, patch: str, file: str, hunks: Sequence[Hunk]) -> None:
    source = overlay.source(file)
    if source is None:
        raise ConflictError(f"{file}, hunk '#1': the tree has no such file")
    shift = floor = 0
    for number, hunk in enumerate(hunks, 1):
        title = f"#{number} at line {hunk.old_line}"
        place = locate(hunk, source.lines, shift, floor)
        if place is None:
            raise ConflictError(
                f"{file}, hunk '{title}': its lines are not there, or it is unclear which are meant"
            )
        shift, floor = place.start - (hunk.new_line - 1), place.start + 1
        if place.lines is not None:
            overlay.edit(source, patch, title, place.start, place.stop, place.lines)


def read_diffs(text: str, origin: str) -> list[Diff]:
    try:
        diffs = parse_diffs(text)
        for path in (path for diff in diffs for file in diff.files for path in (file.old, file.new) if path):
            inside_the_tree(path)
    except (FormatError, ValueError) as error:
        raise UsageError(
            f"{origin} cannot be used: {error}.", "Apply it with git, or make it anew."
        ) from error
    return diffs


def patch_files(folder: Path, *suffixes: str) -> list[Path]:
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise UsageError(
            f"The patch folder {folder} {problem}.",
            "Give the folder that holds the patch files. A TOML file names it relative to itself.",
        )
    return [path for path in folder.iterdir() if path.suffix.lower() in suffixes]


def load_folder(folder: Path) -> list[DiffPatch]:
    """Its diffs, in the order of their names."""
    named: list[tuple[str, Diff]] = []
    files = patch_files(folder, *SUFFIXES)
    for path in sorted(
        files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(9), path.name.lower())
    ):
        diffs = read_diffs(read_text(path), str(path))
        if not diffs and "cover-letter" not in path.name:
            raise UsageError(f"{path} holds no diff.", "Make it with `git format-patch`, or move it away.")
        named += [(path.stem + f"#{number}" * (len(diffs) > 1), diff) for number, diff in enumerate(diffs, 1)]
    series = [diff for _, diff in named]
    return [
        DiffPatch(name, diff, followed_by=tuple(series[at + 1 :])) for at, (name, diff) in enumerate(named)
    ]
