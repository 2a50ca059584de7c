"""Gathers the patches that a recipe and the options ask for, and applies them to a tree."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from rockwheel.config.projects import PatchSet
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import mask
from rockwheel.formats.sources.diffs import Diff
from rockwheel.source.patches.diff_patch import SUFFIXES, load_folder, patch_files
from rockwheel.source.patches.engine import STAYS, Patch, PatchOutcome, patch_tree, spell_names
from rockwheel.source.patches.pattern_patch import load_patches
from rockwheel.source.patches.picks import load_pick, parse_pick
from rockwheel.source.patches.record import read_record
from rockwheel.system.host import Host
from rockwheel.system.state import STATE_FOLDER, private_folder


def lock_tree(host: Host, tree: Path) -> AbstractContextManager[None]:
    return host.lock(private_folder(tree / STATE_FOLDER) / "lock", f"the source tree {tree}")


def check_patch_set(tree: Path, wanted: PatchSet, further_names: Sequence[str]) -> None:
    """Refuse what is wrong whatever the tree holds, before anything is fetched or moved."""
    for text in wanted.cherry_picks:
        parse_pick(text)
    names = [patch.name for patch in _from_files(wanted)]
    names += [mask(text.strip()) for text in wanted.cherry_picks]
    spell_names(wanted.skip, [*names, *further_names, *read_record(tree).patches])


def load_patch_set(host: Host, tree: Path, wanted: PatchSet) -> list[Patch]:
    picks: dict[Diff, Patch] = {}
    for text in wanted.cherry_picks:
        pick = load_pick(host, tree, text)
        picks.setdefault(pick.diff, pick)  # one commit may be named in two ways
    patches = [*picks.values(), *_from_files(wanted)]
    names = [patch.name for patch in patches]
    for folder in wanted.folders:
        used = {path.stem.lower() for path in patch_files(folder, ".toml")} & set(map(str.lower, names))
        if not (used or patch_files(folder, *SUFFIXES)):
            host.progress.warn(
                f"{folder} gives no patch: it has no {' or '.join(SUFFIXES)} file, "
                "and no .toml file that the recipe's `patches` names. Its subfolders are not read."
            )
    return patches


def apply_patches(
    host: Host, tree: Path, patches: Sequence[Patch], skip: Collection[str], *, check: bool
) -> PatchOutcome:
    names = [patch.name for patch in patches]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"Two patches are named {twice}.", "Rename one of the files.")
    outcome = patch_tree(tree, patches, skip=skip, check=check)
    for name in outcome.lost:
        host.progress.warn(
            f"The patch {name}, which an earlier run applied, is no longer in {tree}. "
            "If you still need it, give its --cherry-pick or --patch-dir again."
        )
    for result in outcome.results:
        if result.reason == STAYS:
            host.progress.warn(f"--skip-patch {result.name} changes nothing: {STAYS}.")
    return outcome


def _from_files(wanted: PatchSet) -> list[Patch]:
    """Diffs go first: they need their exact lines, and the others then see whether they are still needed."""
    diffs = [patch for folder in dict.fromkeys(wanted.folders) for patch in load_folder(folder)]
    return [*diffs, *load_patches(wanted.names, wanted.folders)]
