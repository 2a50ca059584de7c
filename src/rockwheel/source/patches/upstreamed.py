"""Tells which patches a tree has from upstream, so that the user can drop them.

The status `present` alone does not show that. The fix may also come from another patch of the same run, from an
earlier `rockwheel patch`, or from an edit that is not committed.
"""

from collections.abc import Sequence
from dataclasses import replace

from rockwheel.core.report import PatchResult
from rockwheel.source.patches.diff_patch import DiffPatch
from rockwheel.source.patches.engine import Patch
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.pattern_patch import PatternPatch
from rockwheel.source.patches.record import read_record
from rockwheel.source.patches.text_file import ConflictError
from rockwheel.system.git import Git
from rockwheel.system.process import decode

_REASON = "upstream has taken it, so it can be dropped"


def mark_upstreamed(
    git: Git, patches: Sequence[Patch], results: Sequence[PatchResult]
) -> tuple[PatchResult, ...]:
    """Return the results, with `upstreamed` set for each patch whose change is in the tree's own files."""
    present = {result.name for result in results if result.status == "present"}
    if not present:
        return tuple(results)
    overlay = Overlay(git.folder)
    record = read_record(git.folder)
    # `rockwheel patch` has written these, and upstream's own content of their files is no longer there to see.
    patched_files = {edit.file for edit in record.edits}
    files_by_patch = {
        patch.name: _files_with_fix(patch, overlay)
        for patch in patches
        if patch.name in present and patch.name not in record.patches
    }
    changed_files = _uncommitted_files(git, set().union(*files_by_patch.values())) | patched_files
    upstreamed = {name for name, files in files_by_patch.items() if files and files.isdisjoint(changed_files)}
    return tuple(
        replace(result, upstreamed=True, reason=_REASON) if result.name in upstreamed else result
        for result in results
    )


def _files_with_fix(patch: Patch, overlay: Overlay) -> set[str]:
    """Return the files in which the unpatched tree has a patch's whole change, or none if it lacks any of it."""
    if not isinstance(patch, DiffPatch | PatternPatch):  # The lint's patch is made anew for each tree.
        return set()
    try:
        result = patch.apply(overlay.trial_copy())
    except ConflictError:
        return set()
    if result.status != "present":
        return set()
    if isinstance(patch, DiffPatch):
        return {path for file in patch.diff.files for path in file.paths}
    # A user may have committed what `rockwheel patch` wrote. Its lines carry the patch's name.
    is_ours = any(f"rockwheel: {patch.name}" in overlay.file(name).text for name in result.files)
    return set() if is_ours else set(result.files)


def _uncommitted_files(git: Git, files: set[str]) -> set[str]:
    """Return those of the files that differ from the commit. A tree without git has none."""
    if not (files and git.is_repository):
        return set()
    # Without --no-optional-locks, git would write its index into the checkout.
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    status = git.attempt(
        "--no-optional-locks", "--literal-pathspecs", "status", *options, "--", *sorted(files)
    )
    return {entry[3:] for entry in decode(status.stdout).split("\0")}
