"""Brings a tree to its patched, hipified state."""

from contextlib import AbstractContextManager
from pathlib import Path

from rockwheel.patching.engine import PatchOutcome, load_patches, patch_tree
from rockwheel.steps.job import PatchSet
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder


def lock_tree(host: Host, tree: Path) -> AbstractContextManager[None]:
    return host.lock(private_folder(tree / ".rockwheel") / "lock", f"the source tree {tree}")


def apply_patches(host: Host, tree: Path, wanted: PatchSet, *, check: bool = False) -> PatchOutcome:
    return patch_tree(tree, load_patches(wanted.names), skip=wanted.skip, check=check)
