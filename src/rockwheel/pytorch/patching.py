"""Applies a project's patches to its tree, for a build's copy or for the `patch` command."""

from dataclasses import replace
from pathlib import Path

from rockwheel.config.projects import PatchSet, patch_set
from rockwheel.config.recipes import check_tree, load_recipes, main_recipe
from rockwheel.config.settings import Settings
from rockwheel.pytorch.lint.kernel_headers import KernelHeadersPatch
from rockwheel.source.patch_set import apply_patches, load_patch_set, lock_tree
from rockwheel.source.patches.engine import PatchOutcome, revert_tree
from rockwheel.system.host import Host

_PARTS_OF_PYTORCH = ("torch/", "aten/", "cmake/PostBuildSteps.cmake")


def apply_patch_set(host: Host, tree: Path, wanted: PatchSet, *, check: bool = False) -> PatchOutcome:
    """Apply the wanted patches, and then add the kernels' missing headers if the recipe turns the lint on.

    With `check`, nothing is written, and the outcome holds the content that the patched files would have.
    """
    patches = load_patch_set(host, tree, wanted)
    if not wanted.lint:
        return apply_patches(host, tree, patches, wanted.skip, check=check)
    kernel_headers = KernelHeadersPatch(host.cache, patches, wanted.skip)
    outcome = apply_patches(host, tree, [*patches, kernel_headers], wanted.skip, check=check)
    return replace(outcome, findings=kernel_headers.findings)


def patch_source(host: Host, settings: Settings, tree: Path, *, check: bool, revert: bool) -> PatchOutcome:
    """Carry out the `patch` command: apply or revert the main project's patches in the user's own tree."""
    recipe = main_recipe(load_recipes(settings.recipe))
    # Part of a tree will do, such as an installed torch. A folder with no part of it is a mistake.
    if not any((tree / name).exists() for name in _PARTS_OF_PYTORCH):
        check_tree(recipe, tree)

    def apply_or_revert() -> PatchOutcome:
        if revert:
            return revert_tree(tree, check=check)
        return apply_patch_set(host, tree, patch_set(settings, recipe), check=check)

    if check:
        return apply_or_revert()
    with lock_tree(host, tree):
        return apply_or_revert()
