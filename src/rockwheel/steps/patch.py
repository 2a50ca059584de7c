"""Brings a tree to its patched state."""

from contextlib import AbstractContextManager
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.patching.diff_patch import load_folder
from rockwheel.patching.engine import PatchOutcome, load_patches, patch_tree
from rockwheel.patching.picks import load_pick
from rockwheel.steps.job import PatchSet
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder


def lock_tree(host: Host, tree: Path) -> AbstractContextManager[None]:
    return host.lock(private_folder(tree / ".rockwheel") / "lock", f"the source tree {tree}")


def apply_patches(
    host: Host, tree: Path, wanted: PatchSet, *, check: bool = False, lasting: bool = True
) -> PatchOutcome:
    """Diffs go first: they need their exact lines, and ours then see whether they are still needed."""
    diffs = [load_pick(host, tree, text) for text in dict.fromkeys(wanted.cherry_picks)]
    diffs += [patch for folder in dict.fromkeys(wanted.folders) for patch in load_folder(folder)]
    patches = [*diffs, *load_patches(wanted.names, wanted.folders)]
    names = [patch.name for patch in patches]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"Two patches are named {twice}.", "Rename one of the files.")
    return patch_tree(tree, patches, skip=wanted.skip, check=check, lasting=lasting)
