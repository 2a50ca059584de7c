"""Applies and reverts sets of patches. To write, the caller holds the tree's lock."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from rockwheel.core.errors import PatchConflictError, UsageError, did_you_mean
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.source.patches.diff_patch import DiffPatch
from rockwheel.source.patches.overlay import ConflictError, LineEdit, Overlay
from rockwheel.source.patches.record import AppliedDiff, Record, read_record, record_name
from rockwheel.source.patches.transaction import commit, sweep

STAYS = "the fix came from upstream or from you, so it stays"


class Patch(Protocol):
    """Any kind of patch. Its edits to the overlay are written, recorded and undone for it."""

    @property
    def name(self) -> str: ...

    @property
    def upstream(self) -> tuple[str, ...]: ...

    def apply(self, overlay: Overlay) -> PatchResult:
        """Raises ConflictError on a conflict."""


@dataclass(frozen=True)
class PatchOutcome:
    results: tuple[PatchResult, ...]
    error: PatchConflictError | None = None
    """When set, nothing was written."""
    lost: tuple[str, ...] = ()
    """Diffs that an earlier run applied, and that something else has since taken out of the tree."""
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """The final content of each file that differs from the tree's. None where the file is deleted."""
    executables: frozenset[str] = frozenset()
    findings: tuple[Finding, ...] = ()
    """The faults that a patch saw and left in the tree."""


def patch_tree(
    tree: Path, patches: Sequence[Patch], *, skip: Collection[str] = (), check: bool = False
) -> PatchOutcome:
    """Apply the patches, and undo those in `skip` that an earlier run applied."""
    run = _Run(tree)
    record, asked = run.record, [patch.name for patch in patches]
    skip = spell_names(skip, [*asked, *record.patches])
    wanted = {each.name: each for each in patches if isinstance(each, DiffPatch) and each.name not in skip}
    unwanted = {*skip, *record.left_by_builds.difference(asked)}
    standing = run.standing_diffs(wanted, unwanted)
    outdated = [name for name in record.diffs if name not in standing]
    undone = run.undo([*record.unfinished, *unwanted, *outdated], to_redo=wanted)
    unasked = [name for name in record.patches if name not in (*asked, *undone, *record.diffs)]
    results = []
    for patch in patches:
        result = undone.pop(patch.name, None)
        if patch.name in standing:
            result = PatchResult(patch.name, "present", commit=standing.pop(patch.name).commit)
        elif result is None or result.status != "conflict":
            result = run.skip(patch, result) if patch.name in skip else run.apply(patch)
        results.append(replace(result, upstream=patch.upstream))
    run.diffs |= {name: AppliedDiff(digest=it.digest, commit=it.diff.commit) for name, it in wanted.items()}
    earlier = "an earlier run applied it; --skip-patch takes it out"
    results += [PatchResult(name, "present", earlier, commit=each.commit) for name, each in standing.items()]
    results += [PatchResult(name, "present", earlier) for name in unasked if run.still_holds(name)]
    lost = tuple(name for name in outdated if name not in (*wanted, *unwanted))
    return replace(run.finish([*results, *undone.values()], check), lost=lost)


def revert_tree(tree: Path, *, check: bool = False) -> PatchOutcome:
    """Undo every patch that rockwheel applied to the tree."""
    run = _Run(tree)
    return run.finish(list(run.undo(run.record.patches).values())[::-1], check)


def spell_names(names: Collection[str], known: Collection[str]) -> list[str]:
    spelled = {name.lower(): name for name in known}
    for name in names:
        if name.strip().lower() not in spelled:
            raise UsageError(
                f"There is no patch named '{name}'.",
                f"{did_you_mean(name, known)}The patches are: {', '.join(sorted(set(known))) or 'none'}.",
            )
    return list(dict.fromkeys(spelled[name.strip().lower()] for name in names))


class _Run:
    """One pass over a tree: everything is decided in an overlay, and then written at once."""

    def __init__(self, tree: Path) -> None:
        if not tree.is_dir():
            raise UsageError(f"{tree} is not a folder.", "Give the top folder of the source tree.")
        self.record = read_record(tree)
        self.diffs = dict(self.record.diffs)
        self._record_name = record_name(tree)
        self._overlay = Overlay(tree)
        self._undone: dict[str, PatchResult] = {}
        self._advice: list[str] = []

    def standing_diffs(self, wanted: Mapping[str, DiffPatch], unwanted: set[str]) -> dict[str, AppliedDiff]:
        """The diffs of earlier runs that stay as they are. The others are undone, and applied anew if wanted."""
        trial = self._overlay.copy()
        disturbed = {*self.record.unfinished, *unwanted}
        for edit in reversed(self.record.edits) if self.diffs else ():
            with suppress(ConflictError):  # the user has edited a file that the diff added
                source = trial.entry(edit.file)
                if not source.undo(edit) and (edit.patch in wanted or not source.remnant(edit)):
                    disturbed.add(edit.patch)
        standing: dict[str, AppliedDiff] = {}
        for place, (name, applied) in enumerate(self.diffs.items()):
            # A later diff may rest on an earlier one, and must come out with it.
            stays = name not in wanted or (wanted[name].digest == applied.digest and len(standing) == place)
            if stays and name not in disturbed:
                standing[name] = applied
        return standing

    def undo(self, names: Collection[str], to_redo: Collection[str] = ()) -> dict[str, PatchResult]:
        """Those that the record knows, newest first."""
        for name in (name for name in reversed(self.record.patches) if name in names):
            try:
                files = self.record.undo(self._overlay, name, to_redo=name in to_redo)
            except ConflictError as conflict:
                self._advice.append(
                    f"Undo {name} there by hand, with any 'rockwheel:' comment. "
                    f"To keep every patched line for good instead, delete {self._record_name}."
                )
                self._undone[name] = PatchResult(name, "conflict", str(conflict))
            else:
                gone = PatchResult(name, "not-needed", "its changes are no longer in the tree")
                self._undone[name] = PatchResult(name, "reverted", files=files) if files else gone
        return dict(self._undone)

    def still_holds(self, name: str) -> bool:
        with suppress(ConflictError):
            return bool(self.record.undo(self._overlay.copy(), name))
        return True

    def apply(self, patch: Patch) -> PatchResult:
        try:
            return patch.apply(self._overlay)
        except ConflictError as conflict:
            self._advice.append(
                f"Make the fix there by hand, adapt the patch, or pass --skip-patch {patch.name}."
            )
            return PatchResult(patch.name, "conflict", str(conflict))

    def skip(self, patch: Patch, undone: PatchResult | None) -> PatchResult:
        reason = "left out on request"
        with suppress(ConflictError):
            if patch.apply(self._overlay.copy()).status == "present":
                reason = STAYS
        if undone and undone.status == "reverted":
            return replace(undone, status="skipped", reason="an earlier run applied it, and that is undone")
        return PatchResult(patch.name, "skipped", reason)

    def finish(self, results: Sequence[PatchResult], check: bool) -> PatchOutcome:
        if conflicts := [result for result in results if result.status == "conflict"]:
            message = " ".join(f"{result.name} conflicts with {result.reason}." for result in conflicts)
            error = PatchConflictError(f"{message} Nothing was changed.", " ".join(self._advice))
            return PatchOutcome(tuple(map(_held_back, results)), error)
        if not check:
            self._write()
        files, executables = self._overlay.changes(), self._overlay.new_executables()
        return PatchOutcome(tuple(results), files=files, executables=executables)

    def _write(self) -> None:
        added = self._overlay.edits
        earlier = [edit for edit in self.record.edits if edit not in added]
        after = self._record([*(kept for kept in earlier if kept.patch not in self._undone), *added])
        if not (added or self._undone) and after == self.record.encode():
            sweep(self._overlay.tree)
            return
        # Written first, this covers every file in its old state and in its new one, wherever a kill lands.
        during = self._record([*earlier, *added], [*self._undone, *(edit.patch for edit in added)])
        commit(self._overlay, first=[(self._record_name, during)], last=[(self._record_name, after)])

    def _record(self, edits: Sequence[LineEdit], unfinished: Sequence[str] = ()) -> bytes | None:
        diffs = {edit.patch: self.diffs[edit.patch] for edit in edits if edit.patch in self.diffs}
        return Record(splices=tuple(edits), unfinished=tuple(dict.fromkeys(unfinished)), diffs=diffs).encode()


def _held_back(result: PatchResult) -> PatchResult:
    if result.status in ("applied", "reverted", "skipped") and result.files:
        return replace(result, reason="it fits, but nothing was written because of the conflict")
    return result
