"""Patches or reverts a tree outside a build."""

from pathlib import Path

from rockwheel.config.projects import patch_set
from rockwheel.config.recipes import check_tree, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.pytorch.hip_copies import read_sources, refresh_copies
from rockwheel.source.patch_set import apply_patches, lock_tree
from rockwheel.source.patches.engine import PatchOutcome, revert_tree
from rockwheel.system.host import Host


def patch_source(host: Host, settings: Settings, tree: Path, *, check: bool, revert: bool) -> PatchOutcome:
    recipe = load_recipes(settings.recipe)["torch"]
    # Part of a tree will do, such as an installed torch; a folder with nothing of it is a mistake.
    if not any((tree / name).exists() for name in ("torch", "aten", "cmake/PostBuildSteps.cmake")):
        check_tree(recipe, tree)

    def act() -> PatchOutcome:
        if revert:
            return revert_tree(tree, check=check)
        return apply_patches(host, tree, patch_set(settings, recipe), lint=recipe.lint, check=check)

    if check:
        return act()
    with lock_tree(host, tree):
        # A tree that nobody has hipified stays so; one that has been must not keep stale copies.
        rule = recipe.hipify if recipe.hipify and (tree / recipe.hipify.sentinel).exists() else None
        earlier = read_sources(tree, rule) if rule else {}
        outcome = act()
        if rule and not outcome.error:
            refresh_copies(host, tree, rule, earlier, done=earlier)
    return outcome
