"""Chooses the recipe and the patch files of a rebuild, among the built-in ones and those that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from rockwheel import data
from rockwheel.build.recording.describe import recipe_digest
from rockwheel.build.recording.source import patch_digests
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.pytorch.lint.kernel_headers import KernelHeadersPatch
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.system.files import write_if_changed
from rockwheel.system.text import canonical_key, read_toml


@dataclass(frozen=True)
class RecipeChoice:
    """Holds the recipe that a rebuild uses, and the one that the user's files give, which says where things lie."""

    recipe: Recipe
    files: tuple[Path, ...]
    """These files of the user make up `recipe`. There are none if it is the built-in one."""
    users: Recipe


def choose_recipe(record: BuildRecord, files: Sequence[Path]) -> RecipeChoice | None:
    """Return the recipe that the record was made with, or else the nearest. Return None if the project has none."""
    own_files = tuple(file for file in files if _project_of(file) == record.project.lower())
    users, built_in = load_recipes(own_files).get(record.project), load_recipes().get(record.project)
    if users is None:
        return None
    if built_in and recipe_digest(built_in) == record.recipe_digest:
        return RecipeChoice(built_in, (), users)
    return RecipeChoice(users, own_files, users)


def _project_of(file: Path) -> str:
    table = {canonical_key(key): value for key, value in read_toml(file).items()}
    return str(table.get("name")).strip().lower()


def write_patch_recipe(
    file: Path, record: BuildRecord, recipe: Recipe, tree: Path, folders: Sequence[Path], picks: Sequence[str]
) -> tuple[str, ...]:
    """Write a recipe that gives the project its tree and its recorded patches, from those `folders` that have any.

    Return the patches to skip: those that the recorded build skipped, and those that a folder has gained since.
    """
    recorded = {patch.name: patch.digest for patch in record.patches}
    existing = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
    wanted_folders = [
        folder for folder in existing if recorded.items() & patch_digests([folder], recorded).items()
    ]
    scans = [PatchFolder.scan(folder) for folder in (*wanted_folders, data.bundled("patches"))]
    toml_patches = [
        patch.name for patch in record.patches if any(patch.name in scan.toml_files for scan in scans)
    ]
    table = {
        "format": 1,
        "name": recipe.name,
        "source": str(tree),
        "patches": toml_patches,
        "patch-dirs": [str(folder) for folder in wanted_folders],
        "cherry-picks": list(picks),
    }
    write_if_changed(file, tomli_w.dumps(table).encode())

    available = [*toml_patches, *(patch.name for scan in scans for patch in scan.load_diffs())]
    if recipe.lint:
        available.append(KernelHeadersPatch.name)
    used = {patch.name for patch in record.patches if patch.status != "skipped"}
    return tuple(name for name in available if name not in used) if recipe.main else ()
