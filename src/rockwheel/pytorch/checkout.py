"""Clones PyTorch, and then its companions at the commits that it pins. It changes no file in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rockwheel.config.recipe_schema import Origin, Recipe
from rockwheel.config.recipes import build_order, check_tree, load_recipes, main_recipe
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError, UsageError, as_one, did_you_mean
from rockwheel.core.secrets import remember_urls
from rockwheel.source.clone import clone
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

_RELATED_COMMITS_COLUMNS = ("os", "source", "project", "branch", "commit", "origin")


class Remote(NamedTuple):
    """Says where a project's source comes from."""

    url: str
    ref: str


@dataclass(frozen=True)
class Checkout:
    """Describes a tree that has been checked out. The fields are the keys of a row in the JSON's `checkouts`."""

    project: str
    path: str
    repo: str
    ref: str
    commit: str


@dataclass(frozen=True)
class CheckoutOutcome:
    """Lists the trees that are ready, beside one error for all those that are not."""

    checkouts: tuple[Checkout, ...]
    error: RockwheelError | None


def check_out(
    host: Host, settings: Settings, root: Path, repository: str | None, ref: str | None
) -> CheckoutOutcome:
    """Check out the main project and then each companion, in their folders under `root`.

    A `source` setting takes the place of a project's pin, and `repository` and `ref` override the main
    project's. A companion that cannot be fetched does not stop the others.
    """
    recipes = load_recipes(settings.recipe)
    main = main_recipe(recipes)
    given_remotes = dict(parse_source(text, recipes) for text in settings.source)
    remote = _main_remote(recipes, given_remotes.get(main.name), repository, ref)
    main_tree = _tree_of(main, root)
    try:
        checkouts = [_check_out_project(host, main, main_tree, remote)]
    except RockwheelError as error:
        return CheckoutOutcome((), error)

    errors = []
    for name in build_order(recipes, recipes):
        recipe = recipes[name]
        switch = getattr(settings, recipe.switch_setting) if recipe.switch_setting else None
        if recipe.main or not recipe.folder or switch is False:
            continue
        tree = _tree_of(recipe, root)
        try:
            companion_remote = given_remotes.get(name) or _pinned_remote(host, recipe, main_tree)
            if companion_remote:
                checkouts.append(_check_out_project(host, recipe, tree, companion_remote))
            else:
                host.progress.warn(f"{main_tree} pins no {name}. To get it, pass --source {name}=URL@REF.")
        except RockwheelError as error:
            message = f"{name} was not checked out. {error.message}"
            # As in a build, a project that the main one merely pins is optional unless the user asked for
            # it. But a tree that stays behind, at an old commit or half fetched, would be built.
            is_optional = name in main.pins and not switch and name not in given_remotes
            if is_optional and not tree.exists():
                host.progress.warn(f"{message}\nThe other projects can be built without it. {error.fix}")
            else:
                errors.append(type(error)(message, error.fix))
    return CheckoutOutcome(tuple(checkouts), as_one(errors))


def parse_source(text: str, recipes: Mapping[str, Recipe]) -> tuple[str, Remote]:
    """Return the project and the remote that `NAME=URL@REF` gives. NAME is a project's name or its folder's."""
    name, _, location = text.partition("=")
    url, _, ref = location.rpartition("@")
    if not (url and ref):
        raise UsageError(
            f"--source {text} is not of the form NAME=URL@REF.",
            "Give the project's name, its repository, and a branch, tag or commit after the last @.",
        )
    projects = [recipe for recipe in recipes.values() if recipe.folder]
    for recipe in projects:
        if name.lower() in (recipe.name, recipe.folder):
            return recipe.name, Remote(url, ref)
    names = [recipe.name for recipe in projects]
    raise UsageError(
        f"--source names {name}, which is not a project.",
        f"{did_you_mean(name, names)}The projects are {', '.join(names)}.",
    )


def default_repository(ref: str, recipes: Mapping[str, Recipe]) -> str:
    """Return the repository in which the main project's recipe expects to find `ref`."""
    origin = main_origin(recipes)
    if origin.release_repository and ref.startswith("release/"):
        return origin.release_repository
    return origin.repository


def main_origin(recipes: Mapping[str, Recipe]) -> Origin:
    """Return the `origin` table of the main project's recipe."""
    origin = main_recipe(recipes).origin
    assert origin  # A user's recipe can replace the built-in table, but not remove it.
    return origin


def _main_remote(
    recipes: Mapping[str, Recipe], source: Remote | None, repository: str | None, ref: str | None
) -> Remote:
    """Choose the main project's remote: the command's flags win, then its `source` setting, then its recipe."""
    if source and not ref:
        return Remote(repository or source.url, source.ref)
    # A user's `origin` table replaces the built-in one, and need not repeat the default branch.
    ref = ref or main_origin(recipes).fallback_branch or main_origin(load_recipes()).fallback_branch
    assert ref
    return Remote(repository or default_repository(ref, recipes), ref)


def _tree_of(recipe: Recipe, root: Path) -> Path:
    return root / (recipe.folder or recipe.name)


def _check_out_project(host: Host, recipe: Recipe, tree: Path, remote: Remote) -> Checkout:
    """Clone or move one project's tree, and make sure that it is that project."""
    if remote.url.startswith("-") or remote.ref.startswith("-"):
        raise UsageError(
            f"'{remote.url}' at '{remote.ref}' is not a repository and a ref, since neither can start with '-'.",
            "Check both.",
        )
    remember_urls(remote.url)
    url = repository_url(remote.url)
    if url == str(tree):
        raise UsageError(
            f"The repository {remote.url} is the folder being checked out.", "Give its full URL."
        )
    host.progress.note(f"{recipe.name}: {remote.url} at {remote.ref}")
    commit = clone(host, tree, url, remote.ref)
    check_tree(recipe, tree)
    return Checkout(recipe.name, str(tree), remote.url, remote.ref, commit)


def _pinned_remote(host: Host, recipe: Recipe, main_tree: Path) -> Remote | None:
    """Return the version of a companion that goes with the main tree, or None if nothing names one.

    The first of these is taken: a row of `related_commits`, the release branch of the pinned version, a
    pinned commit, and the recipe's fallback branch.
    """
    related_commit = _read_related_commit(main_tree / "related_commits", recipe.name)
    origin = recipe.origin
    if related_commit or not origin:
        return related_commit
    ref = (
        _release_branch(host, origin, main_tree)
        or _pinned_commit(origin, main_tree)
        or origin.fallback_branch
    )
    return Remote(origin.repository, ref) if ref else None


def _release_branch(host: Host, origin: Origin, main_tree: Path) -> str | None:
    """Return the branch for the version that the main tree pins, if the companion's repository has it."""
    if not (origin.branch and origin.version_pin and (main_tree / origin.version_pin).is_file()):
        return None
    version = read_text(main_tree / origin.version_pin).strip()
    branch = origin.branch.replace("{series}", ".".join(version.split(".")[:2]))
    remember_urls(origin.repository)
    git = Git(host.runner, main_tree)
    listing = git.run_with_retries("ls-remote", "--heads", repository_url(origin.repository), branch)
    return branch if listing else None


def _pinned_commit(origin: Origin, main_tree: Path) -> str | None:
    """Return the commit in the first of the recipe's pin files that the main tree has."""
    for name in origin.commit_pins:
        if (main_tree / name).is_file():
            return read_text(main_tree / name).strip()
    return None


def _read_related_commit(file: Path, project: str) -> Remote | None:
    """Return the project's pin from `related_commits`, a table in the release branches of ROCm's fork."""
    if not file.is_file():
        return None
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != len(_RELATED_COMMITS_COLUMNS):
            raise UsageError(
                f"{file}:{number} is not of the form {'|'.join(_RELATED_COMMITS_COLUMNS)}.",
                "Correct that line, or name each project with --source.",
            )
        system, _, name, _, commit, repository = fields
        if system.lower() == "ubuntu" and name.lower() == project:  # The file has no rows for Windows.
            return Remote(repository, commit)
    return None
