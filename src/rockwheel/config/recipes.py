"""Reads the built-in recipes and the user's, and puts their projects in build order."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import UsageError, did_you_mean
from rockwheel.core.secrets import remember_secrets
from rockwheel.system.text import canonical_key, read_model, read_toml, validate

# rockwheel's own flags are tied to these keys, so only a built-in recipe can have them.
_BUILT_IN_KEYS = ("main", "tree-setting", "switch-setting")


def load_recipes(
    files: Sequence[Path] = (), named_projects: Collection[str] | None = ()
) -> dict[str, Recipe]:
    """Return the built-in recipes and those in `files`, by the names of their projects.

    A recipe with a new name must say where its tree is, unless `named_projects`, the normalised names of
    the projects of --project, has that name. None lifts that rule, for a command that reads no tree.
    """
    recipes = {}
    for path in sorted(data.bundled("recipes").glob("*.toml")):
        recipe = read_model(path, Recipe)
        recipes[recipe.name] = recipe
    for path in files:
        recipe = _read_user_recipe(path, recipes)
        has_tree = recipe.source or recipe.folder
        if not (has_tree or named_projects is None or canonicalize_name(recipe.name) in named_projects):
            raise UsageError(
                f"{path} adds the project '{recipe.name}' but does not say where its tree is.",
                f"{did_you_mean(recipe.name, [*recipes, *named_projects])}"
                "Add `source = 'FOLDER'`, or give a tree of that name with --project.",
            )
        recipes[recipe.name] = recipe
    return recipes


def _read_user_recipe(path: Path, known_recipes: Mapping[str, Recipe]) -> Recipe:
    """Read a recipe. One with a known project's name replaces just the keys that it gives."""
    table = {}
    for key, value in read_toml(path).items():
        if canonical_key(key) in table:
            raise UsageError(f"{path}: '{key}' is given twice.", "Remove one of them.")
        table[canonical_key(key)] = value
    for key in _BUILT_IN_KEYS:
        if key in table:
            raise UsageError(f"{path} has the key '{key}', which is for built-in recipes only.", "Remove it.")
    base = known_recipes.get(str(table.get("name")).strip().lower())
    inherited = {}
    if base:
        inherited = {canonical_key(key): getattr(base, key) for key in base.model_fields_set - {"format"}}
        table["name"] = base.name
    recipe = validate(inherited | table, Recipe, path)
    _remember_users_values(recipe, base)
    return recipe


def _remember_users_values(recipe: Recipe, base: Recipe | None) -> None:
    """Keep the values of the variables that a user's recipe adds out of the console and the logs."""
    inherited = base.variables if base else {}
    for name, template in recipe.variables.items():
        if template != inherited.get(name):
            for text_between_fields in re.split(r"\{\w+\}", template):
                remember_secrets({name: text_between_fields})


def main_recipe(recipes: Mapping[str, Recipe]) -> Recipe:
    """Return the recipe of the project that the others are built around, which is PyTorch."""
    return next(recipe for recipe in recipes.values() if recipe.main)


def build_order(recipes: Mapping[str, Recipe], chosen: Iterable[str]) -> list[str]:
    """Return the chosen projects, each after those that it needs or pins."""
    names = list(chosen)
    predecessors = {}
    for name in names:
        recipe = recipes[name]
        predecessors[name] = [other for other in (*recipe.needs, *recipe.pins) if other in names]
    try:
        return list(TopologicalSorter(predecessors).static_order())
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UsageError(f"Recipes need each other: {cycle}.", "Remove one of those `needs`.") from None


def check_tree(recipe: Recipe, tree: Path) -> None:
    """Raise UsageError unless `tree` is the top folder of the recipe's project."""
    if not tree.is_dir():
        raise UsageError(f"{tree} is not a folder.", f"Give the top of a {recipe.name} source tree.")
    missing = _missing_markers(recipe, tree)
    if not missing:
        return
    nested_trees = [folder for folder in sorted(tree.iterdir()) if not _missing_markers(recipe, folder)]
    hint = f"Did you mean {nested_trees[0]}? " if nested_trees else ""
    raise UsageError(
        f"{tree} is not a {recipe.title or recipe.name} source tree: it has no {missing[0]}.",
        f"{hint}Give the top folder of a checkout. `rockwheel checkout DIR` makes one.",
    )


def _missing_markers(recipe: Recipe, folder: Path) -> list[str]:
    # Path.exists() would raise for a folder that we may not read.
    return [marker for marker in recipe.markers if not os.access(folder / marker, os.F_OK)]


def expand(template: str, values: Mapping[str, object]) -> str:
    """Fill the `{name}` fields in a text from a recipe."""
    try:
        return template.format_map(values)
    except (KeyError, IndexError, ValueError, AttributeError, TypeError) as error:
        raise UsageError(
            f"The recipe's text '{template}' has a field that is not known: {error}.",
            f"Write a literal brace twice. The fields are {', '.join(sorted(values))}.",
        ) from None
