"""Applies and reverts sets of patches. The caller holds the tree's lock."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from rockwheel.core.errors import PatchConflictError, UsageError, did_you_mean
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.data import bundled
from rockwheel.source.patches.diff_patch import DiffPatch, patch_files
from rockwheel.source.patches.draft import ConflictError, Draft, Splice
from rockwheel.source.patches.journal import AppliedDiff, Journal, journal_name, read_journal
from rockwheel.source.patches.kernel_headers import KernelHeadersPatch
from rockwheel.source.patches.pattern_patch import PatternPatch
from rockwheel.source.patches.schema import PatchFile
from rockwheel.source.patches.transaction import commit, sweep
from rockwheel.source.patches.undo import undo
from rockwheel.system.text import read_model

STAYS = "the fix came from upstream or from you, so it stays"


class Patch(Protocol):
    """Any kind of patch. What it splices into the draft is written, journalled and undone for it."""

    @property
    def name(self) -> str: ...

    @property
    def upstream(self) -> tuple[str, ...]: ...

    def apply(self, draft: Draft) -> PatchResult:
        """Raises ConflictError on a conflict."""


@dataclass(frozen=True)
class PatchOutcome:
    results: tuple[PatchResult, ...]
    error: PatchConflictError | None = None
    """When set, nothing was written."""
    lost: tuple[str, ...] = ()
    """Diffs that were applied for good, and that something else has since taken out of the tree."""
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """The final content of each file that differs from the tree's. None where the file is deleted."""
    executables: frozenset[str] = frozenset()
    findings: tuple[Finding, ...] = ()
    """What the lint says of the patched tree."""


def load_patches(names: Sequence[str], folders: Sequence[Path] = ()) -> list[PatternPatch]:
    """Read `<name>.toml` from the first of `folders` that has it, or else from the bundled patches."""
    paths = {
        path.stem.lower(): path
        for folder in reversed((*folders, bundled("patches")))
        for path in patch_files(folder, ".toml")
    }
    return [PatternPatch(name, read_model(paths[name], PatchFile)) for name in spell_names(names, paths)]


def patch_tree(
    tree: Path,
    patches: Sequence[Patch],
    *,
    skip: Collection[str] = (),
    check: bool = False,
    lasting: bool = True,
) -> PatchOutcome:
    """Apply the patches, and undo those in `skip` that an earlier run applied."""
    run = _Run(tree)
    skip = spell_names(skip, [*(patch.name for patch in patches), *run.journal.patches])
    wanted = {
        patch.name: patch for patch in patches if isinstance(patch, DiffPatch) and patch.name not in skip
    }
    standing = run.standing_diffs(wanted, skip, lasting)
    outdated = [name for name in run.journal.diffs if name not in standing]
    asked = {patch.name for patch in patches}
    dropped = set() if lasting else run.fleeting - asked
    undone = run.take_back([*run.journal.unfinished, *skip, *outdated, *dropped], to_redo=wanted)
    unasked = [name for name in run.journal.patches if name not in (*asked, *undone, *run.diffs)]
    lost = tuple(name for name in outdated if run.diffs[name].lasting and name not in (*wanted, *skip))
    results = []
    findings: tuple[Finding, ...] = ()
    for patch in patches:
        result = undone.pop(patch.name, None)
        if patch.name in standing:
            result = PatchResult(patch.name, "present", commit=standing.pop(patch.name).commit)
        elif result is None or result.status != "conflict":
            result = _skipped(tree, patch, result) if patch.name in skip else run.apply(patch)
        results.append(replace(result, upstream=patch.upstream))
        if isinstance(patch, KernelHeadersPatch):
            if patch.name in skip:
                patch.skip(run.draft)
            findings = patch.findings
    for name, picked in wanted.items():
        kept = lasting or (name in run.diffs and run.diffs[name].lasting)
        run.diffs[name] = AppliedDiff(picked.digest, picked.diff.commit, kept)
    if lasting:
        run.fleeting -= asked
    else:
        run.fleeting |= asked - {*wanted, *run.journal.patches}
    earlier = "an earlier run applied it; --skip-patch takes it out"
    results += [PatchResult(name, "present", earlier, commit=each.commit) for name, each in standing.items()]
    results += [PatchResult(name, "present", earlier) for name in unasked if run.still_holds(name)]
    return replace(run.finish([*results, *undone.values()], check), lost=lost, findings=findings)


def revert_tree(tree: Path, *, check: bool = False) -> PatchOutcome:
    """Undo every patch that rockwheel applied to the tree."""
    run = _Run(tree)
    return run.finish(list(run.take_back(run.journal.patches).values())[::-1], check)


def spell_names(names: Collection[str], known: Collection[str]) -> list[str]:
    spelled = {name.lower(): name for name in known}
    for name in names:
        if name.strip().lower() not in spelled:
            raise UsageError(
                f"There is no patch named '{name}'.",
                f"{did_you_mean(name, known)}The patches are: {', '.join(sorted(set(known))) or 'none'}.",
            )
    return list(dict.fromkeys(spelled[name.strip().lower()] for name in names))


def _skipped(tree: Path, patch: Patch, undone: PatchResult | None) -> PatchResult:
    if undone and undone.status == "reverted":
        return replace(undone, status="skipped", reason="an earlier run applied it, and that is undone")
    with suppress(ConflictError):
        if not isinstance(patch, KernelHeadersPatch) and patch.apply(Draft(tree)).status == "present":
            return PatchResult(patch.name, "skipped", STAYS)
    return PatchResult(patch.name, "skipped", "left out on request")


class _Run:
    """One pass over a tree: everything is decided in a draft, and then written at once."""

    def __init__(self, tree: Path) -> None:
        if not tree.is_dir():
            raise UsageError(f"{tree} is not a folder.", "Give the top folder of the source tree.")
        self.journal = read_journal(tree)
        self._journal_name = journal_name(tree)
        self.draft = Draft(tree)
        self._undone: dict[str, PatchResult] = {}
        self._fixes: list[str] = []
        self.diffs = dict(self.journal.diffs)
        self.fleeting = set(self.journal.fleeting)

    def standing_diffs(
        self, wanted: Mapping[str, DiffPatch], skip: Collection[str], keep_all: bool
    ) -> dict[str, AppliedDiff]:
        """The diffs of earlier runs that stay as they are. The others are undone, and applied anew if wanted."""
        trial = self.draft.copy()
        disturbed = {*self.journal.unfinished, *skip}
        for splice in reversed(self.journal.splices) if self.diffs else ():
            with suppress(ConflictError):  # the user has edited a file that the diff added
                source = trial.entry(splice.file)
                if not source.undo(splice) and (splice.patch in wanted or not source.remnant(splice)):
                    disturbed.add(splice.patch)
        standing: dict[str, AppliedDiff] = {}
        for name, applied in self.diffs.items():
            if name in wanted:
                # A later diff may rest on an earlier one, and must come out with it.
                stays = wanted[name].digest == applied.digest and len(standing) == list(self.diffs).index(
                    name
                )
            else:
                stays = applied.lasting or keep_all
            if stays and name not in disturbed:
                standing[name] = applied
        return standing

    def take_back(self, names: Collection[str], to_redo: Collection[str] = ()) -> dict[str, PatchResult]:
        """Undo those that the journal knows, newest first."""
        for name in reversed(self.journal.patches):
            if name not in names:
                continue
            try:
                files = undo(self.draft, self.journal, name, to_redo=name in to_redo)
            except ConflictError as misfit:
                self._fixes.append(
                    f"Undo {name} there by hand, with any 'rockwheel:' comment. "
                    f"To keep every patched line for good instead, delete {self._journal_name}."
                )
                self._undone[name] = PatchResult(name, "conflict", str(misfit))
            else:
                gone = PatchResult(name, "not-needed", "its changes are no longer in the tree")
                self._undone[name] = PatchResult(name, "reverted", files=files) if files else gone
        return dict(self._undone)

    def still_holds(self, name: str) -> bool:
        try:
            return bool(undo(self.draft.copy(), self.journal, name, to_redo=False))
        except ConflictError:
            return True

    def apply(self, patch: Patch) -> PatchResult:
        try:
            return patch.apply(self.draft)
        except ConflictError as misfit:
            self._fixes.append(f"Make the fix there by hand, or pass --skip-patch {patch.name}.")
            return PatchResult(patch.name, "conflict", str(misfit))

    def finish(self, results: Sequence[PatchResult], check: bool) -> PatchOutcome:
        if conflicts := [result for result in results if result.status == "conflict"]:
            message = " ".join(f"{result.name} conflicts with {result.reason}." for result in conflicts)
            error = PatchConflictError(f"{message} Nothing was changed.", " ".join(self._fixes))
            return PatchOutcome(tuple(map(_held_back, results)), error)
        if not check:
            self._write()
        executables = frozenset(self.draft.new_executables())
        return PatchOutcome(tuple(results), files=self.draft.changes(), executables=executables)

    def _write(self) -> None:
        added, changes = self.draft.splices, self.draft.changes()
        if not (added or self._undone or self._journal(self.journal.splices) != self.journal):
            sweep(self.draft.tree)
            return
        earlier = [splice for splice in self.journal.splices if splice not in added]
        touched = dict.fromkeys([*self._undone, *(splice.patch for splice in added)])
        # Written first, this covers every file in its old state and in its new one, wherever a kill lands.
        during = replace(self._journal((*earlier, *added)), unfinished=tuple(touched))
        after = self._journal((*(kept for kept in earlier if kept.patch not in self._undone), *added))
        writes = [
            (self._journal_name, during.encode()),
            *changes.items(),
            (self._journal_name, after.encode()),
        ]
        commit(self.draft.tree, writes, self.draft.new_executables())

    def _journal(self, splices: tuple[Splice, ...]) -> Journal:
        names = dict.fromkeys(splice.patch for splice in splices)
        return Journal(
            splices=splices,
            diffs={name: self.diffs[name] for name in names if name in self.diffs},
            fleeting=tuple(name for name in names if name in self.fleeting),
        )


def _held_back(result: PatchResult) -> PatchResult:
    if result.status in ("applied", "reverted", "skipped") and result.files:
        return replace(result, reason="it fits, but nothing was written because of the conflict")
    return result
