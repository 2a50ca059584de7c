"""Applies and reverts lists of patches. Unless it only checks, the caller must hold the tree's lock."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from rockwheel.core.errors import PatchConflictError, UsageError, did_you_mean
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.source.patches.diff_patch import DiffPatch
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.record import AppliedDiff, Record, read_record, record_name
from rockwheel.source.patches.text_file import ConflictError, LineEdit
from rockwheel.source.patches.transaction import remove_staging_folder, write_changes

SKIP_HAS_NO_EFFECT = "the fix came from upstream or from you, so it stays"
_APPLIED_EARLIER = "an earlier run applied it; --skip-patch takes it out"


class Patch(Protocol):
    """Describes any kind of patch. A patch only edits the overlay; the engine writes, records and undoes that."""

    @property
    def name(self) -> str: ...

    @property
    def upstream(self) -> tuple[str, ...]: ...

    def apply(self, overlay: Overlay) -> PatchResult:
        """Make the patch's changes in the overlay, or raise ConflictError if they do not fit."""


@dataclass(frozen=True)
class PatchOutcome:
    """Reports what a list of patches did to a tree, or would do to it."""

    results: tuple[PatchResult, ...]
    error: PatchConflictError | None = None
    """If this is set, nothing was written."""
    lost: tuple[str, ...] = ()
    """An earlier run applied these diffs, and something else has since taken them out of the tree."""
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """This has the final content of each file that the patches change, or None if they delete it."""
    executables: frozenset[str] = frozenset()
    """The patches add these files, which must be executable."""
    findings: tuple[Finding, ...] = ()
    """A patch saw these faults and left them in the tree."""


def patch_tree(
    tree: Path, patches: Sequence[Patch], *, skip: Collection[str] = (), check: bool = False
) -> PatchOutcome:
    """Apply the patches in order, and undo those in `skip` that an earlier run applied.

    What an earlier run applied stays in the tree, even if this run does not ask for it. A diff that has
    changed since then is undone and applied anew. With `check`, nothing is written.
    """
    run = _PatchRun(tree)
    record = run.record
    requested = [patch.name for patch in patches]
    skip = resolve_patch_names(skip, [*requested, *record.patches])
    unwanted = {*skip, *record.left_by_builds.difference(requested)}
    wanted_diffs = {
        patch.name: patch for patch in patches if isinstance(patch, DiffPatch) and patch.name not in skip
    }

    intact_diffs = run.find_intact_diffs(wanted_diffs, unwanted)
    outdated_diffs = [name for name in record.diffs if name not in intact_diffs]
    undone = run.undo([*record.unfinished, *unwanted, *outdated_diffs], to_reapply=wanted_diffs)

    results = []
    for patch in patches:
        undo_result = undone.get(patch.name)
        if patch.name in intact_diffs:
            result = PatchResult(patch.name, "present", commit=intact_diffs[patch.name].commit)
        elif undo_result and undo_result.status == "conflict":
            result = undo_result
        elif patch.name in skip:
            result = run.skip(patch, undo_result)
        else:
            result = run.apply(patch)
        results.append(replace(result, upstream=patch.upstream))

    # The patches of earlier runs are reported too, although this run did not ask for them.
    for name, diff in intact_diffs.items():
        if name not in requested:
            results.append(PatchResult(name, "present", _APPLIED_EARLIER, commit=diff.commit))
    for name in record.patches:
        if name not in (*requested, *undone, *record.diffs) and run.is_still_applied(name):
            results.append(PatchResult(name, "present", _APPLIED_EARLIER))
    results += [result for name, result in undone.items() if name not in requested]

    run.remember_diffs(wanted_diffs.values())
    lost = tuple(name for name in outdated_diffs if name not in wanted_diffs and name not in unwanted)
    return replace(run.finish(results, check=check), lost=lost)


def revert_tree(tree: Path, *, check: bool = False) -> PatchOutcome:
    """Undo every patch that rockwheel has applied to the tree. With `check`, nothing is written."""
    run = _PatchRun(tree)
    newest_first = run.undo(run.record.patches).values()
    return run.finish(list(reversed(newest_first)), check=check)


def resolve_patch_names(names: Collection[str], known_names: Collection[str]) -> list[str]:
    """Return the patches that the user's names mean, whatever their letter case. Refuse an unknown name."""
    by_lower_case = {name.lower(): name for name in known_names}
    resolved = []
    for name in names:
        known_name = by_lower_case.get(name.strip().lower())
        if known_name is None:
            listing = ", ".join(sorted(set(known_names))) or "none"
            raise UsageError(
                f"There is no patch named '{name}'.",
                f"{did_you_mean(name, known_names)}The patches are: {listing}.",
            )
        if known_name not in resolved:
            resolved.append(known_name)
    return resolved


class _PatchRun:
    """Makes one pass over a tree. Everything is decided in an overlay, and `finish` writes it all at once."""

    def __init__(self, tree: Path) -> None:
        if not tree.is_dir():
            raise UsageError(f"{tree} is not a folder.", "Give the top folder of the source tree.")
        self.record = read_record(tree)
        self._record_name = record_name(tree)
        self._overlay = Overlay(tree)
        self._diffs = dict(self.record.diffs)
        self._undone: dict[str, PatchResult] = {}
        self._conflict_fixes: list[str] = []

    def find_intact_diffs(
        self, wanted: Mapping[str, DiffPatch], unwanted: set[str]
    ) -> dict[str, AppliedDiff]:
        """Return the diffs of earlier runs that can stay as they are. All others must be undone."""
        must_go = {*self.record.unfinished, *unwanted, *self._find_disturbed_patches(wanted)}
        intact = {}
        all_earlier_are_intact = True
        for name, applied in self.record.diffs.items():
            # A later diff may rest on an earlier one, so it is applied anew whenever that one is.
            must_reapply = name in wanted and not (
                all_earlier_are_intact and wanted[name].digest == applied.digest
            )
            if must_reapply or name in must_go:
                all_earlier_are_intact = False
            else:
                intact[name] = applied
        return intact

    def _find_disturbed_patches(self, wanted_diffs: Collection[str]) -> set[str]:
        """Return the recorded patches that have an edit which is no longer in the tree as it was made.

        If the user has merely altered that edit, and this run does not ask for its diff, it is left alone.
        """
        if not self.record.diffs:
            return set()
        disturbed = set()
        trial = self._overlay.trial_copy()
        for edit in reversed(self.record.edits):
            with suppress(ConflictError):  # The user has edited a file that the diff added.
                file = trial.file(edit.file)
                if not file.undo(edit) and (edit.patch in wanted_diffs or not file.find_remnant(edit)):
                    disturbed.add(edit.patch)
        return disturbed

    def undo(self, names: Collection[str], to_reapply: Collection[str] = ()) -> dict[str, PatchResult]:
        """Undo those of the patches that the record has, newest first, and return the result of each."""
        for name in reversed(self.record.patches):
            if name in names:
                self._undone[name] = self._undo_patch(name, will_reapply=name in to_reapply)
        return dict(self._undone)

    def _undo_patch(self, name: str, *, will_reapply: bool) -> PatchResult:
        """Undo one patch in the overlay. A conflict becomes its result, so that the others are still tried."""
        try:
            files = self.record.undo(self._overlay, name, will_reapply=will_reapply)
        except ConflictError as conflict:
            self._conflict_fixes.append(
                f"Undo {name} there by hand, and remove any 'rockwheel:' comment. "
                f"To keep every patched line for good instead, delete {self._record_name}."
            )
            return PatchResult(name, "conflict", str(conflict))
        if files:
            return PatchResult(name, "reverted", files=files)
        return PatchResult(name, "not-needed", "its changes are no longer in the tree")

    def is_still_applied(self, name: str) -> bool:
        """Return whether the tree still has any line of a recorded patch, as written or as the user altered it."""
        try:
            return bool(self.record.undo(self._overlay.trial_copy(), name))
        except ConflictError:
            return True

    def apply(self, patch: Patch) -> PatchResult:
        """Apply a patch to the overlay. A conflict becomes its result, so that the others are still tried."""
        try:
            return patch.apply(self._overlay)
        except ConflictError as conflict:
            self._conflict_fixes.append(
                f"Make the fix there by hand, adapt the patch, or pass --skip-patch {patch.name}."
            )
            return PatchResult(patch.name, "conflict", str(conflict))

    def skip(self, patch: Patch, undo_result: PatchResult | None) -> PatchResult:
        """Return the result for a skipped patch, with a reason that says whether the tree now lacks its fix."""
        reason = "left out on request"
        with suppress(ConflictError):
            if patch.apply(self._overlay.trial_copy()).status == "present":
                reason = SKIP_HAS_NO_EFFECT
        if undo_result and undo_result.status == "reverted":
            return replace(
                undo_result, status="skipped", reason="an earlier run applied it, and that is undone"
            )
        return PatchResult(patch.name, "skipped", reason)

    def remember_diffs(self, patches: Collection[DiffPatch]) -> None:
        """Note which version of each diff this run has, for the record."""
        for patch in patches:
            self._diffs[patch.name] = AppliedDiff(digest=patch.digest, commit=patch.diff.commit)

    def finish(self, results: Sequence[PatchResult], *, check: bool) -> PatchOutcome:
        """Write the overlay, unless `check` is set or a patch conflicts, and return the outcome."""
        conflicts = [result for result in results if result.status == "conflict"]
        if conflicts:
            message = " ".join(f"{result.name} conflicts with {result.reason}." for result in conflicts)
            error = PatchConflictError(f"{message} Nothing was changed.", " ".join(self._conflict_fixes))
            return PatchOutcome(tuple(map(_mark_as_unwritten, results)), error)
        if not check:
            self._write()
        files, executables = self._overlay.changes(), self._overlay.new_executables()
        return PatchOutcome(tuple(results), files=files, executables=executables)

    def _write(self) -> None:
        """Write the overlay and the new record, so that a kill at any moment leaves a tree that can be repaired."""
        new_edits = self._overlay.edits
        earlier_edits = [edit for edit in self.record.edits if edit not in new_edits]
        remaining_edits = [edit for edit in earlier_edits if edit.patch not in self._undone]
        final_record = self._encode_record([*remaining_edits, *new_edits])
        if not new_edits and not self._undone and final_record == self.record.encode():
            remove_staging_folder(self._overlay.tree)
            return
        # This record is written first. It covers every file both in its old state and in its new one.
        unfinished = [*self._undone, *(edit.patch for edit in new_edits)]
        interim_record = self._encode_record([*earlier_edits, *new_edits], unfinished)
        write_changes(
            self._overlay,
            first=[(self._record_name, interim_record)],
            last=[(self._record_name, final_record)],
        )

    def _encode_record(self, edits: Sequence[LineEdit], unfinished: Sequence[str] = ()) -> bytes | None:
        """Return the content of a record with these edits and their diffs, or None if there is no edit."""
        diffs = {edit.patch: self._diffs[edit.patch] for edit in edits if edit.patch in self._diffs}
        return Record(splices=tuple(edits), unfinished=tuple(dict.fromkeys(unfinished)), diffs=diffs).encode()


def _mark_as_unwritten(result: PatchResult) -> PatchResult:
    """Say in the result of a patch that would have changed files that another one's conflict held it back."""
    if result.status in ("applied", "reverted", "skipped") and result.files:
        return replace(result, reason="it fits, but nothing was written because of the conflict")
    return result
