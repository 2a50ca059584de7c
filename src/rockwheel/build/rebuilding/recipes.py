"""Chooses the recipe and the patch files of a rebuild, among the built-in ones and those that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.build.recording.describe import recipe_digest
from rockwheel.build.recording.missing import MissingInput, refusal
from rockwheel.build.recording.source import patch_digests
from rockwheel.config.extensions import read_extensions
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.pytorch.lint.kernel_headers import KernelHeadersPatch
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.system.files import write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.text import canonical_key, read_toml


@dataclass(frozen=True)
class RecipeChoice:
    """Holds the recipe that a rebuild uses, and the one that the user's files give."""

    recipe: Recipe
    files: tuple[Path, ...]
    """These files of the user make up `recipe`. There are none if it is rockwheel's own."""
    user_recipe: Recipe
    """This one only says where to look for patches."""


def recipe_with_tree_flag(record: BuildRecord, user_settings: Settings) -> Recipe | None:
    """Return the recipe that says where the project's tree is, or None for a project of --project."""
    if record.extension:
        return None
    recipe = load_recipes(_files_of_project(record, user_settings)).get(record.project)
    if recipe is None:
        message = f"recipe: {record.project} is no built-in project, and the record does not hold its recipe."
        fix = "Give --recipe the recipe that the wheel was built with."
        raise refusal([MissingInput("recipe", "", message, fix)], fatal=True)
    return recipe


def choose_recipe(host: Host, record: BuildRecord, tree: Path, user_settings: Settings) -> RecipeChoice:
    """Return rockwheel's own recipe if the record was made with it, and otherwise the user's."""
    user_files = _files_of_project(record, user_settings)
    user_recipe = _load_recipe(host, record, tree, user_files)
    assert user_recipe  # `recipe_with_tree_flag` has refused a project without one.
    built_in = _load_recipe(host, record, tree, ())
    if built_in and recipe_digest(built_in) == record.recipe_digest:
        return RecipeChoice(built_in, (), user_recipe)
    return RecipeChoice(user_recipe, user_files, user_recipe)


def _load_recipe(host: Host, record: BuildRecord, tree: Path, files: tuple[Path, ...]) -> Recipe | None:
    if record.extension:
        (extension,) = read_extensions(Settings(project=(tree,), recipe=files), host)
        return extension.recipe
    return load_recipes(files).get(record.project)


def _files_of_project(record: BuildRecord, user_settings: Settings) -> tuple[Path, ...]:
    """Return those of the user's recipes that describe the recorded project. Another would add a job."""
    files = []
    for file in user_settings.recipe:
        table = {canonical_key(key): value for key, value in read_toml(file).items()}
        if canonicalize_name(str(table.get("name")).strip()) == canonicalize_name(record.project):
            files.append(file)
    return tuple(files)


def write_recipe(
    file: Path, record: BuildRecord, recipe: Recipe, tree: Path, folders: Sequence[Path], picks: Sequence[str]
) -> tuple[str, ...]:
    """Write a recipe that gives the project its tree and its recorded patches, from those `folders` that have any.

    Return the patches to skip: those that the recorded build skipped, and those that a folder has gained since.
    """
    wanted_folders = [folder for folder in dict.fromkeys(folders) if _has_a_recorded_patch(folder, record)]
    scanned_folders = [PatchFolder.scan(folder) for folder in (*wanted_folders, data.bundled("patches"))]
    toml_names = {name for folder in scanned_folders for name in folder.toml_files}
    toml_patches = [patch.name for patch in record.patches if patch.name in toml_names]
    table = {
        "format": 1,
        "name": recipe.name,
        "patches": toml_patches,
        "patch-dirs": [str(folder) for folder in wanted_folders],
        "cherry-picks": list(picks),
    }
    if record.extension:  # What it needs also depends on the other projects of its run, and on --torch.
        table["needs"] = [dependency.project for dependency in record.dependencies]
    else:
        table["source"] = str(tree)
    write_if_changed(file, tomli_w.dumps(table).encode())

    if not (recipe.main or record.extension):
        return ()  # --skip-patch does not apply to a companion.
    available = [*toml_patches, *(patch.name for folder in scanned_folders for patch in folder.load_diffs())]
    if recipe.lint:
        available.append(KernelHeadersPatch.name)
    used = {patch.name for patch in record.patches if patch.status != "skipped"}
    return tuple(name for name in available if name not in used)


def _has_a_recorded_patch(folder: Path, record: BuildRecord) -> bool:
    if not folder.is_dir():
        return False
    digests = patch_digests([folder], [patch.name for patch in record.patches])
    return any(patch.digest and digests.get(patch.name) == patch.digest for patch in record.patches)
