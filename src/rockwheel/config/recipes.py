"""Reads the built-in recipes and the user's, and puts them in build order."""

import os
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from rockwheel import data
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import UsageError, did_you_mean
from rockwheel.system.text import canonical_key, read_model, read_toml, validate


def load_recipes(files: Sequence[Path] = ()) -> dict[str, Recipe]:
    """A user's recipe with a built-in's name replaces just the keys that it gives."""
    built_in = (read_model(path, Recipe) for path in sorted(data.bundled("recipes").glob("*.toml")))
    recipes = {recipe.name: recipe for recipe in built_in}
    for path in files:
        table = {canonical_key(key): value for key, value in read_toml(path).items()}
        if base := recipes.get(str(table.get("name")).strip().lower()):
            inherited = {canonical_key(key): value for key, value in base if key != "format"}
            table = {**inherited, **table, "name": base.name}
        recipe = validate(table, Recipe, path)
        if not (base or recipe.source or recipe.folder):
            raise UsageError(
                f"{path} adds the project '{recipe.name}' but does not say where its tree is.",
                f"{did_you_mean(recipe.name, recipes)}Add `source = 'FOLDER'`.",
            )
        recipes[recipe.name] = recipe
    return recipes


def build_order(recipes: Mapping[str, Recipe], chosen: Iterable[str]) -> list[str]:
    names = list(chosen)
    before = {
        name: [each for each in (*recipes[name].needs, *recipes[name].pins) if each in names]
        for name in names
    }
    try:
        return list(TopologicalSorter(before).static_order())
    except CycleError as error:
        raise UsageError(
            f"Recipes need each other: {' -> '.join(error.args[1])}.", "Drop one `needs`."
        ) from None


def check_tree(recipe: Recipe, tree: Path) -> None:
    if not tree.is_dir():
        raise UsageError(f"{tree} is not a folder.", f"Give the top of a {recipe.name} source tree.")
    if missing := [marker for marker in recipe.markers if not (tree / marker).exists()]:
        inner = [
            each
            for each in sorted(tree.iterdir())
            if all(os.access(each / it, os.F_OK) for it in recipe.markers)
        ]
        hint = f"Did you mean {inner[0]}? " if inner else ""
        raise UsageError(
            f"{tree} is not a {recipe.title or recipe.name} source tree: it has no {missing[0]}.",
            f"{hint}Give the top folder of a checkout. `rockwheel checkout DIR` makes one.",
        )


def expand(template: str, values: Mapping[str, object]) -> str:
    """Fill a recipe's `{name}` fields."""
    try:
        return template.format_map(values)
    except (KeyError, IndexError, ValueError, AttributeError, TypeError) as error:
        raise UsageError(
            f"The recipe's text '{template}' has a field that is not known: {error}.",
            f"Write a literal brace twice. The fields are {', '.join(sorted(values))}.",
        ) from None
