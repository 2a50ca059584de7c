"""Patches a project's tree: its patch set, then the kernels' headers, then any HIP copies that it has."""

from dataclasses import replace
from pathlib import Path

from rockwheel.config.projects import PatchSet, patch_set
from rockwheel.config.recipes import check_tree, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.pytorch.hip_copies import read_sources, refresh_copies
from rockwheel.pytorch.lint.kernel_headers import KernelHeadersPatch
from rockwheel.source.patch_set import apply_patches, load_patch_set, lock_tree
from rockwheel.source.patches.engine import PatchOutcome, revert_tree
from rockwheel.system.host import Host


def apply_patch_set(host: Host, tree: Path, wanted: PatchSet, *, check: bool = False) -> PatchOutcome:
    """With `check`, it only reads the tree."""
    patches = load_patch_set(host, tree, wanted)
    headers = KernelHeadersPatch(host.cache, patches, wanted.skip)
    outcome = apply_patches(host, tree, [*patches, *[headers] * wanted.lint], wanted.skip, check=check)
    return replace(outcome, findings=headers.findings)


def patch_source(host: Host, settings: Settings, tree: Path, *, check: bool, revert: bool) -> PatchOutcome:
    """The `patch` command."""
    recipe = load_recipes(settings.recipe)["torch"]
    # Part of a tree will do, such as an installed torch; a folder with nothing of it is a mistake.
    if not any((tree / name).exists() for name in ("torch", "aten", "cmake/PostBuildSteps.cmake")):
        check_tree(recipe, tree)

    def act() -> PatchOutcome:
        if revert:
            return revert_tree(tree, check=check)
        return apply_patch_set(host, tree, patch_set(settings, recipe), check=check)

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
