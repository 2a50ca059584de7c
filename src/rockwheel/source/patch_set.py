"""Gathers the patches that a recipe and the settings ask for, and applies them to a tree."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from rockwheel.config.projects import PatchSet
from rockwheel.core.errors import UsageError
from rockwheel.formats.sources.diffs import Diff
from rockwheel.source.patches.engine import SKIP_HAS_NO_EFFECT, Patch, PatchOutcome, patch_tree
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.source.patches.pattern_patch import load_patches
from rockwheel.source.patches.picks import load_pick
from rockwheel.source.patches.upstreamed import mark_upstreamed
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.state import STATE_FOLDER, private_folder


def lock_tree(host: Host, tree: Path) -> AbstractContextManager[None]:
    """Return the lock that a command holds while it writes to a user's tree."""
    return host.lock(private_folder(tree / STATE_FOLDER) / "lock", f"the source tree {tree}")


def load_patch_set(host: Host, tree: Path, wanted: PatchSet) -> list[Patch]:
    """Return the patches in the order in which they apply: cherry-picks, diff files, and then TOML patches.

    Diffs need their exact lines, so they go first. The TOML patches then see whether they are still needed.
    """
    folders = [PatchFolder.scan(path) for path in dict.fromkeys(wanted.folders)]
    diff_patches = [patch for folder in folders for patch in folder.load_diffs()]
    pattern_patches = load_patches(wanted.names, wanted.folders)
    for folder in folders:
        for warning in folder.describe_unused([patch.name for patch in pattern_patches], wanted.folders):
            host.progress.warn(warning)

    picks_by_diff: dict[Diff, Patch] = {}
    for text in wanted.cherry_picks:
        pick = load_pick(host, tree, text)
        picks_by_diff.setdefault(pick.diff, pick)  # The user may name one commit in two ways.
    return [*picks_by_diff.values(), *diff_patches, *pattern_patches]


def apply_patches(
    host: Host, tree: Path, patches: Sequence[Patch], skip: Collection[str], *, check: bool
) -> PatchOutcome:
    """Apply the patches as `patch_tree` does, and warn where the tree ends up other than the user may expect."""
    names = [patch.name for patch in patches]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"Two patches are named {name}.", "Rename or remove one of the files.")
    outcome = patch_tree(tree, patches, skip=skip, check=check)
    outcome = replace(outcome, results=mark_upstreamed(Git(host.runner, tree), patches, outcome.results))
    for name in outcome.lost:
        host.progress.warn(
            f"The patch {name}, which an earlier run applied, is no longer in {tree}. If you still need it, "
            "give its --cherry-pick or --patch-dir again. Running `rockwheel patch` on the tree ends this warning."
        )
    for result in outcome.results:
        if result.reason == SKIP_HAS_NO_EFFECT:
            host.progress.warn(f"--skip-patch {result.name} changes nothing: {SKIP_HAS_NO_EFFECT}.")
    return outcome
