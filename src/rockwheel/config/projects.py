"""Decides which projects a run builds, and reads what each tree says of itself."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from packaging.requirements import Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rockwheel.config.merge import flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import build_order, check_tree, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError, UsageError
from rockwheel.core.progress import Progress
from rockwheel.core.versions import Commit, compose_version
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.text import read_toml, validate


@dataclass(frozen=True)
class BuiltIn:
    name: str
    option: str
    switch: str | None


BUILT_IN = (
    BuiltIn("triton", "triton_dir", "build_triton"),
    BuiltIn("torch", "pytorch_dir", None),
    BuiltIn("torchaudio", "pytorch_audio_dir", "build_pytorch_audio"),
    BuiltIn("torchvision", "pytorch_vision_dir", "build_pytorch_vision"),
)


def _requirement(text: str) -> str:
    Requirement(text)
    return text


class Backend(BaseModel):
    """The tree's `[build-system]`."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    name: str = Field("setuptools.build_meta:__legacy__", alias="build-backend")
    requires: tuple[Annotated[str, AfterValidator(_requirement)], ...] = ("setuptools",)
    path: tuple[str, ...] = Field((), alias="backend-path")

    @property
    def has_install_rules(self) -> bool:
        return self.name.startswith("scikit_build_core.")


@dataclass(frozen=True)
class PatchSet:
    names: tuple[str, ...]
    skip: tuple[str, ...]
    folders: tuple[Path, ...]
    cherry_picks: tuple[str, ...]
    lint: bool = False


@dataclass(frozen=True)
class Project:
    recipe: Recipe
    source: Path
    patches: PatchSet
    commit: str | None
    commit_time: int | None
    optional: bool
    """Nobody asked for it: it lay under --root-checkout-dir, and the others can do without it."""

    def wheel_version(self, base_version: str, sdk_version: str, settings: Settings) -> str:
        """Return the whole version of this project's wheel, with its build number."""
        names_commit = settings.release_type in ("dev", "dev-bkc")
        return compose_version(
            base_version,
            sdk_version,
            suffix=settings.version_suffix,
            commit=self._head() if names_commit else None,
            build_number=settings.pytorch_build_number,
            amd_labels=settings.version_label == "amd",
        )

    def version_variables(self, settings: Settings) -> dict[str, str]:
        """Return the variable that gives a suffix to a project that makes its own version, as triton does."""
        variable, head = self.recipe.version_suffix_variable, self._head()
        if not variable or not head:
            return {}
        amd_labels = settings.version_label == "amd"
        return {variable: f"+{head.name if amd_labels else head.sortable_name}"}

    def _head(self) -> Commit | None:
        return Commit(self.commit, self.commit_time or 0) if self.commit else None


def choose_projects(settings: Settings, host: Host) -> list[Project]:
    """In build order."""
    recipes = load_recipes(settings.recipe)
    if settings.recipe:
        _warn_of_lost_variables(recipes, host.progress)
    root = settings.root_checkout_dir
    trees = {
        name: root / it.folder
        for name, it in recipes.items()
        if root and it.folder and (root / it.folder).exists()
    }
    asked = {name: it.source for name, it in recipes.items() if it.source}
    trees, unasked = trees | asked, trees.keys() - asked.keys()
    for project in BUILT_IN:
        found = trees.pop(project.name, None)
        tree = getattr(settings, project.option) or found
        wanted = getattr(settings, project.switch) if project.switch else None
        if wanted and not tree:
            raise UsageError(
                f"{flag_of(project.switch or '')} needs a source tree.",
                f"Give {flag_of(project.option)}, or a --root-checkout-dir that holds {recipes[project.name].folder}.",
            )
        if wanted or getattr(settings, project.option):
            unasked.discard(project.name)
        if tree and wanted is not False:
            trees[project.name] = tree
    if not trees:
        where = f"{root} holds no checkout" if root else "No tree is given"
        raise UsageError(
            f"{where}, so there is nothing to build.", "Give --pytorch-dir DIR, or try --sample."
        )

    optional = unasked.intersection(pin for name in trees for pin in recipes[name].pins)
    projects = []
    for name in build_order(recipes, trees):
        with left_out_on_failure(name, name in optional, host.progress):
            projects.append(_read(settings, host, recipes[name], trees[name], name in optional))
    if (settings.cherry_pick or settings.patch_dir or settings.skip_patch) and "torch" not in trees:
        raise UsageError(
            "The patch options mean PyTorch, which this run does not build.", "Use a recipe's keys."
        )
    return projects


def _warn_of_lost_variables(recipes: Mapping[str, Recipe], progress: Progress) -> None:
    for name, built_in in load_recipes().items():
        if lost := [each for each in built_in.environment if each not in recipes[name].environment]:
            progress.warn(
                f"Your recipe's `environment` replaces the built-in one, so {name} is built without "
                f"{', '.join(lost)}. To add a variable, use --env, or `env` in rockwheel.toml."
            )


def left_out(name: str, reason: str) -> str:
    return (
        f"The other wheels are built without {name}, which was not asked for and failed: {reason}\n"
        f"Pass --build-{name} to insist on it, or --no-build-{name} not to try."
    )


@contextmanager
def left_out_on_failure(name: str, optional: bool, progress: Progress) -> Iterator[None]:
    try:
        yield
    except RockwheelError as error:
        if not optional:
            raise
        progress.warn(left_out(name, error.message))


def patch_set(settings: Settings, recipe: Recipe) -> PatchSet:
    """The patch options mean torch. Other projects name their patches in their recipes."""
    ours = recipe.name == "torch"
    return PatchSet(
        names=recipe.patches,
        skip=settings.skip_patch * ours,
        folders=(*recipe.patch_dirs, *settings.patch_dir * ours),
        cherry_picks=(*recipe.cherry_picks, *settings.cherry_pick * ours),
        lint=recipe.lint,
    )


def _read(settings: Settings, host: Host, recipe: Recipe, tree: Path, optional: bool) -> Project:
    check_tree(recipe, tree)
    if tree.resolve() == settings.work_dir.resolve():
        raise UsageError(f"The work folder is the source tree {tree} itself.", "Choose another --work-dir.")
    commit, time = Git(host.runner, tree).head() or (None, None)
    if not commit and (tree / ".git").exists():
        host.progress.warn(
            f"git cannot read the commit of {tree}, so the wheel and its report will name none."
        )
    return Project(recipe, tree, patch_set(settings, recipe), commit, time, optional)


def read_backend(file: Path) -> Backend:
    """`file` is a pyproject.toml, which a tree need not have."""
    return validate(read_toml(file).get("build-system", {}) if file.exists() else {}, Backend, file)
