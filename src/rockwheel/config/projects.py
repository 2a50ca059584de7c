"""Decides which projects a run builds, and reads what each tree says of itself."""

from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import BaseModel, ConfigDict, Field

from rockwheel.config.merge import flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import build_order, check_tree, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.text import read_toml, validate


@dataclass(frozen=True)
class BuiltIn:
    name: str
    folder: str
    """Its name under --root-checkout-dir."""
    option: str
    switch: str | None


BUILT_IN = (
    BuiltIn("triton", "triton", "triton_dir", "build_triton"),
    BuiltIn("torch", "pytorch", "pytorch_dir", None),
    BuiltIn("torchaudio", "pytorch_audio", "pytorch_audio_dir", "build_pytorch_audio"),
    BuiltIn("torchvision", "pytorch_vision", "pytorch_vision_dir", "build_pytorch_vision"),
)


@dataclass(frozen=True)
class Backend:
    """The tree's `[build-system]`."""

    name: str
    requires: tuple[str, ...]
    path: tuple[str, ...]

    @property
    def has_install_rules(self) -> bool:
        return self.name.startswith("scikit_build_core.")


@dataclass(frozen=True)
class PatchSet:
    names: tuple[str, ...]
    skip: tuple[str, ...]
    folders: tuple[Path, ...]
    cherry_picks: tuple[str, ...]


@dataclass(frozen=True)
class Project:
    recipe: Recipe
    source: Path
    patches: PatchSet
    commit: str | None
    commit_time: int | None


def choose_projects(settings: Settings, host: Host) -> list[Project]:
    """In build order."""
    if settings.build_apex:
        raise UsageError("apex does not build on Windows.", "Drop --build-apex.")
    if settings.apex_dir and settings.build_apex is None:
        host.progress.warn("apex does not build on Windows, so --apex-dir is ignored.")
    recipes = load_recipes(settings.recipe)
    trees = {name: recipe.source for name, recipe in recipes.items() if recipe.source}
    for project in BUILT_IN:
        in_recipe = trees.pop(project.name, None)
        tree = getattr(settings, project.option) or in_recipe
        if not tree and settings.root_checkout_dir and (settings.root_checkout_dir / project.folder).exists():
            tree = settings.root_checkout_dir / project.folder
        wanted = getattr(settings, project.switch) if project.switch else None
        if wanted and not tree:
            raise UsageError(
                f"{flag_of(project.switch or '')} needs a source tree.",
                f"Give {flag_of(project.option)}, or a --root-checkout-dir that holds {project.folder}.",
            )
        if tree and wanted is not False:
            trees[project.name] = tree
    if not trees:
        where = (
            f"{settings.root_checkout_dir} holds no checkout"
            if settings.root_checkout_dir
            else "No tree is given"
        )
        raise UsageError(
            f"{where}, so there is nothing to build.", "Give --pytorch-dir DIR, or try --sample."
        )

    projects = [_read(settings, host, recipes[name], trees[name]) for name in build_order(recipes, trees)]
    if (settings.cherry_pick or settings.patch_dir or settings.skip_patch) and "torch" not in trees:
        raise UsageError(
            "The patch options mean PyTorch, which this run does not build.", "Use a recipe's keys."
        )
    return projects


def patch_set(settings: Settings, recipe: Recipe) -> PatchSet:
    """The patch options mean torch. Other projects name their patches in their recipes."""
    ours = recipe.name == "torch"
    return PatchSet(
        names=recipe.patches,
        skip=settings.skip_patch * ours,
        folders=(*recipe.patch_dirs, *settings.patch_dir * ours),
        cherry_picks=(*recipe.cherry_picks, *settings.cherry_pick * ours),
    )


def _read(settings: Settings, host: Host, recipe: Recipe, tree: Path) -> Project:
    check_tree(recipe, tree)
    if tree.resolve() == settings.work_dir.resolve():
        raise UsageError(f"The work folder is the source tree {tree} itself.", "Choose another --work-dir.")
    commit, time = Git(host.runner, tree).head() or (None, None)
    patches = patch_set(settings, recipe)
    return Project(recipe, tree, patches, commit, time)


class _BuildSystem(BaseModel):
    model_config = ConfigDict(defer_build=True)
    requires: tuple[str, ...] = ("setuptools",)
    name: str = Field("setuptools.build_meta:__legacy__", alias="build-backend")
    path: tuple[str, ...] = Field((), alias="backend-path")


def read_backend(file: Path) -> Backend:
    """`file` is a pyproject.toml, which a tree need not have."""
    table = validate(read_toml(file).get("build-system", {}) if file.exists() else {}, _BuildSystem, file)
    try:
        for text in table.requires:
            Requirement(text)
    except InvalidRequirement as error:
        raise UsageError(f"{file} has a bad build requirement: {error}", "Correct its `requires`.") from error
    return Backend(table.name, table.requires, table.path)
