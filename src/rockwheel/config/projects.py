"""Decides which projects a run builds, and reads what each one's tree says about itself."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rockwheel.config.extensions import Extension, read_extensions
from rockwheel.config.merge import flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import build_order, check_tree, load_recipes, main_recipe
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError, UsageError
from rockwheel.core.progress import Progress
from rockwheel.core.versions import Commit, compose_version
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.text import read_toml, validate


def _validate_requirement(text: str) -> str:
    Requirement(text)  # This raises a ValueError, which pydantic reports with the key's name.
    return text


class Backend(BaseModel):
    """The `[build-system]` table of a tree's pyproject.toml, with PEP 517's defaults."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    name: str = Field("setuptools.build_meta:__legacy__", alias="build-backend")
    requires: tuple[Annotated[str, AfterValidator(_validate_requirement)], ...] = ("setuptools",)
    path: tuple[str, ...] = Field((), alias="backend-path")

    @property
    def has_install_rules(self) -> bool:
        """Return whether the backend fills the wheel through CMake's install rules."""
        return self.name.startswith("scikit_build_core.")


def read_backend(file: Path) -> Backend:
    """Read the backend from a pyproject.toml. A tree that has no such file builds with setuptools."""
    table = read_toml(file).get("build-system", {}) if file.exists() else {}
    return validate(table, Backend, file)


@dataclass(frozen=True)
class PatchSet:
    """The patches that a project is to get, from its recipe and from the user's options."""

    names: tuple[str, ...]
    """These patterns select among rockwheel's own patches."""
    skip: tuple[str, ...]
    folders: tuple[Path, ...]
    cherry_picks: tuple[str, ...]
    lint: bool = False


def patch_set(settings: Settings, recipe: Recipe, *, is_only_extension: bool = False) -> PatchSet:
    """Return a project's patches. The patch options apply to the main project, or else to a lone extension."""
    if not (recipe.main or is_only_extension):
        return PatchSet(recipe.patches, (), recipe.patch_dirs, recipe.cherry_picks, recipe.lint)
    return PatchSet(
        names=recipe.patches,
        skip=settings.skip_patch,
        folders=(*recipe.patch_dirs, *settings.patch_dir),
        cherry_picks=(*recipe.cherry_picks, *settings.cherry_pick),
        lint=recipe.lint,
    )


@dataclass(frozen=True)
class Project:
    """A project that this run builds, with the tree that it is built from."""

    recipe: Recipe
    source: Path
    patches: PatchSet
    commit: str | None
    commit_time: int | None
    optional: bool
    """An optional project was merely found under --root-checkout-dir, and the others can do without it."""
    extension: Extension | None = field(default=None, kw_only=True)
    """This is set for a project that --project names."""

    def wheel_version(self, base_version: str, sdk_version: str, settings: Settings) -> str:
        """Return the whole version of this project's wheel, with its build number."""
        is_development_build = settings.release_type in ("dev", "dev-bkc")
        return compose_version(
            base_version,
            sdk_version,
            suffix=settings.version_suffix,
            commit=self._head() if is_development_build else None,
            build_number=settings.pytorch_build_number,
            amd_labels=settings.version_label == "amd",
        )

    def version_variables(self, settings: Settings) -> dict[str, str]:
        """Return the variable that gives a suffix to a project that makes its own version, as triton does."""
        variable = self.recipe.version_suffix_variable
        head = self._head()
        if not variable or not head:
            return {}
        label = head.name if settings.version_label == "amd" else head.sortable_name
        return {variable: f"+{label}"}

    def _head(self) -> Commit | None:
        return Commit(self.commit, self.commit_time or 0) if self.commit else None


def choose_projects(settings: Settings, host: Host) -> list[Project]:
    """Return the projects that have a tree and are not switched off, in build order."""
    extensions = {extension.recipe.name: extension for extension in read_extensions(settings, host)}
    recipes = load_recipes(settings.recipe, named_projects=extensions)
    if settings.recipe:
        _warn_of_lost_variables(recipes, host.progress)
    recipes = {name: recipe for name, recipe in recipes.items() if canonicalize_name(name) not in extensions}
    trees = _find_trees(settings, recipes)
    for name in extensions:
        recipes[name], trees[name] = extensions[name].recipe, extensions[name].tree
    main = main_recipe(recipes)
    has_lone_extension = len(extensions) == 1 and main.name not in trees
    _check_choice(settings, main, trees, has_lone_extension)

    pinned_projects = {pinned for name in trees for pinned in recipes[name].pins}
    projects = []
    for name in build_order(recipes, trees):
        recipe, tree, extension = recipes[name], trees[name], extensions.get(name)
        optional = name in pinned_projects and not (extension or _is_requested(settings, recipe))
        patches = patch_set(settings, recipe, is_only_extension=has_lone_extension and extension is not None)
        with left_out_on_failure(name, optional, host.progress):
            _check_source(settings, recipe, tree)
            commit, commit_time = None, None
            # An sdist may hold a .git folder, but only its files count.
            if not (extension and extension.sdist):
                commit, commit_time = _read_commit(host, tree)
            projects.append(
                Project(recipe, tree, patches, commit, commit_time, optional, extension=extension)
            )
    return projects


def _check_choice(
    settings: Settings, main: Recipe, chosen: Collection[str], has_lone_extension: bool
) -> None:
    """Refuse a run that has no project, or whose patch options have none to apply to."""
    if not chosen:
        root = settings.root_checkout_dir
        cause = f"{root} holds no checkout" if root else "No tree is given"
        flag = flag_of(main.tree_setting or "root_checkout_dir")
        raise UsageError(
            f"{cause}, so there is nothing to build.", f"Give {flag} DIR or --project DIR, or try --sample."
        )
    has_patch_options = settings.cherry_pick or settings.patch_dir or settings.skip_patch
    if has_patch_options and main.name not in chosen and not has_lone_extension:
        raise UsageError(
            f"The patch options apply to {main.title}, which this run does not build, or to a single --project.",
            "To patch another project, use the keys `cherry-picks` and `patch-dirs` in its recipe.",
        )


def _find_trees(settings: Settings, recipes: Mapping[str, Recipe]) -> dict[str, Path]:
    """Return the tree of each project that is to be built. Raise UsageError if a wanted one has none."""
    root = settings.root_checkout_dir
    trees = {}
    for recipe in recipes.values():
        tree = _named_tree(settings, recipe)
        if not tree and root and recipe.folder and (root / recipe.folder).exists():
            tree = root / recipe.folder
        switch = _switch(settings, recipe)
        if switch and not tree:
            assert recipe.switch_setting and recipe.tree_setting
            raise UsageError(
                f"{flag_of(recipe.switch_setting)} needs a source tree.",
                f"Give {flag_of(recipe.tree_setting)}, or a --root-checkout-dir that holds {recipe.folder}.",
            )
        is_replaced = recipe.main and settings.torch
        if tree and switch is not False and not is_replaced:
            trees[recipe.name] = tree
    return trees


def _named_tree(settings: Settings, recipe: Recipe) -> Path | None:
    """Return the tree that the project's own flag names, or else the one that its recipe names."""
    from_flag: Path | None = getattr(settings, recipe.tree_setting) if recipe.tree_setting else None
    return from_flag or recipe.source


def _switch(settings: Settings, recipe: Recipe) -> bool | None:
    """Return what a flag such as --build-triton says, or None if it was not given."""
    return getattr(settings, recipe.switch_setting) if recipe.switch_setting else None


def _is_requested(settings: Settings, recipe: Recipe) -> bool:
    return bool(_switch(settings, recipe) or _named_tree(settings, recipe))


def _check_source(settings: Settings, recipe: Recipe, tree: Path) -> None:
    """Refuse a tree that is not the recipe's project, or that is the work folder."""
    check_tree(recipe, tree)
    if tree.resolve() == settings.work_dir.resolve():
        raise UsageError(f"The work folder is the source tree {tree} itself.", "Choose another --work-dir.")


def _read_commit(host: Host, tree: Path) -> tuple[str | None, int | None]:
    """Return the hash and the time of a tree's commit, or None for both if it has none."""
    head = Git(host.runner, tree).head()
    if not head and (tree / ".git").exists():
        host.progress.warn(
            f"git cannot read the commit of {tree}, so the wheel and its report will name none."
        )
    return head or (None, None)


def _warn_of_lost_variables(recipes: Mapping[str, Recipe], progress: Progress) -> None:
    """Warn if a user's recipe drops variables that the built-in recipe of that name sets."""
    for name, built_in in load_recipes().items():
        lost = [variable for variable in built_in.environment if variable not in recipes[name].environment]
        if lost:
            progress.warn(
                f"Your recipe's `environment` replaces the built-in one, so {name} is built without "
                f"{', '.join(lost)}. To add a variable, use --env, or `env` in rockwheel.toml."
            )


def left_out(name: str, reason: str) -> str:
    """Return the warning that an optional project has failed, and that the run goes on without it."""
    return (
        f"The other wheels are built without {name}, which was not asked for and failed: {reason}\n"
        f"Pass --build-{name} to insist on it, or --no-build-{name} not to try."
    )


@contextmanager
def left_out_on_failure(name: str, optional: bool, progress: Progress) -> Iterator[None]:
    """Turn an error in the block into a warning if the project is optional."""
    try:
        yield
    except RockwheelError as error:
        if not optional:
            raise
        progress.warn(left_out(name, error.message))
