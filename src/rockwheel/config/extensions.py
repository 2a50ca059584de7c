"""Turns each --project into a tree and a recipe. docs/extensions.md describes the result for users."""

import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.config.project_files import BUILD_FILES, ProjectFiles, read_project_files
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.modules import has_loader, top_module
from rockwheel.formats.wheels.wheel import WheelArchive, parse_name, reading
from rockwheel.system.download import unpack_archive
from rockwheel.system.files import sha256
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.text import read_model

TORCH = "torch"

_RECIPES = data.bundled("recipes") / "extensions"
_SETUP_PATCHES = ("assume-a-gpu", "compile-with-ninja")
# A recipe adds to these lists and to every table. It replaces any other value.
_LISTS_THAT_ADD_UP = ("patches", "patch_dirs", "cherry_picks", "build_requires", "pass_environment", "smoke")
_DESCRIPTION = re.compile(r"\D*(?P<start>[\w.]*?)(?P<last_number>\d+)-(?P<distance>\d+)-g[0-9a-f]+")
_HOW_TO_NAME_A_PROJECT = "Give the folder with its pyproject.toml or setup.py, or its sdist, a .tar.gz file."


@dataclass(frozen=True)
class Sdist:
    """Identifies the archive that a project's tree was unpacked from."""

    file_name: str
    sha256: str


@dataclass(frozen=True)
class Extension:
    """Describes a project that --project names."""

    recipe: Recipe
    tree: Path
    sdist: Sdist | None
    uses_build_extension: bool
    """This is true if its setup.py compiles through PyTorch's `cpp_extension`."""


def read_extensions(settings: Settings, host: Host) -> list[Extension]:
    """Return the projects that --project names. An sdist is unpacked into the cache, once."""
    sources = [_find_tree(host, project) for project in dict.fromkeys(settings.project)]
    files_by_tree = {tree: read_project_files(tree) for tree, _ in sources}
    names = [_name_of(tree, files_by_tree[tree]) for tree, _ in sources]
    for name in names:
        if name == TORCH:
            raise UsageError("PyTorch itself is no extension.", "Give its tree with --pytorch-dir.")
        if names.count(name) > 1:
            raise UsageError(f"--project names two trees of {name}.", "Build one of them at a time.")

    recipes = load_recipes(settings.recipe, named_projects=names).values()
    extensions = []
    for name, (tree, sdist) in zip(names, sources, strict=True):
        files = files_by_tree[tree]
        recipe = _default_recipe(name, files, _needs(name, files, names, settings))
        if files.takes_version_from_git and not sdist:
            recipe = recipe.model_copy(update={"default_environment": _version_from_tags(host, tree)})
        extensions.append(Extension(_refined(recipe, recipes), tree, sdist, files.uses_build_extension))
    return extensions


def recipe_for_wheel(wheel: Path, settings: Settings) -> Recipe | None:
    """Return the recipe by which to test a wheel, or None if it has none and no --project build made it."""
    name, recipes = parse_name(wheel).name, load_recipes(settings.recipe, named_projects=None)
    if not any(canonicalize_name(project) == name for project in recipes):
        with reading(wheel):
            if not has_loader(WheelArchive(wheel).files):
                return None
    return with_module(_refined(Recipe(format=1, name=name), recipes.values()), wheel)


def with_module(recipe: Recipe, wheel: Path) -> Recipe:
    """Return the recipe with the module to import. If the recipe names none, the wheel's files decide."""
    if recipe.module:
        return recipe
    with reading(wheel):
        module = top_module(parse_name(wheel).name, WheelArchive(wheel).files)
    if module is None:
        raise UsageError(
            f"{wheel.name} has no Python module, so there is nothing to import.",
            "Check that the project installs its package, or pass --no-import-check.",
        )
    return recipe.model_copy(update={"module": module})


def _find_tree(host: Host, project: Path) -> tuple[Path, Sdist | None]:
    """Return the tree that a value of --project names, and the sdist that it came from if it did."""
    if not project.exists():
        raise UsageError(f"--project {project} does not exist.", _HOW_TO_NAME_A_PROJECT)
    sdist = Sdist(project.name, sha256(project)) if project.is_file() else None
    tree = _unpack(host, project, sdist) if sdist else project
    if not _is_project(tree):
        nested = [] if sdist else [folder for folder in sorted(tree.iterdir()) if _is_project(folder)]
        hint = f"Did you mean {nested[0]}? " if nested else ""
        raise UsageError(
            f"{project} is not a Python project: it has neither {' nor '.join(BUILD_FILES)}.",
            hint + _HOW_TO_NAME_A_PROJECT,
        )
    return tree, sdist


def _is_project(folder: Path) -> bool:
    return any(any(folder.glob(name)) for name in BUILD_FILES)


def _unpack(host: Host, archive: Path, sdist: Sdist) -> Path:
    """Return the folder of the cache that holds the sdist's files."""
    if archive.suffix == ".whl":
        raise UsageError(f"--project {archive} is a wheel, which has no sources.", _HOW_TO_NAME_A_PROJECT)
    folder = host.cache / "sdists" / sdist.sha256[:16]
    with host.lock(folder.with_suffix(".lock"), f"the unpacking of {archive.name}"):
        if not folder.exists():
            host.progress.update(f"unpacking {archive.name}")
            try:
                unpack_archive(archive, folder, shown_as=str(archive))
            except (UsageError, zlib.error) as error:
                raise UsageError(
                    f"--project {archive} cannot be unpacked: {error.__cause__ or error}.",
                    f"{_HOW_TO_NAME_A_PROJECT} If this is its sdist, download it again.",
                ) from error
    return folder


def _name_of(tree: Path, files: ProjectFiles) -> str:
    """Return the project's normalised name. If only its code knows that, the folder's name stands in."""
    return "-".join(re.findall(r"[a-z0-9]+", (files.name or tree.name).lower())) or "project"


def _needs(name: str, files: ProjectFiles, names: Collection[str], settings: Settings) -> tuple[str, ...]:
    """Return what the project is built against: torch, and the other projects of this run that it uses."""
    needs = [other for other in names if other != name and other in files.build_uses | files.dependencies]
    # A project that needs torch only at run time is tied to one only if the user names it.
    if TORCH in files.build_uses or (settings.torch and TORCH in files.dependencies):
        needs.insert(0, TORCH)
    return tuple(needs)


def _default_recipe(name: str, files: ProjectFiles, needs: tuple[str, ...]) -> Recipe:
    """Return the recipe of a project of which nothing is known but its own files."""
    tools = ["ninja>=1.13.2"]
    if files.has_cmake:
        tools.append("cmake>=3.27,<4.5")  # cmake/hip.toolchain.cmake is tested up to this bound.
    if not files.declares_build_requirements:
        # Such a setup.py expects what pip once supplied, and setuptools 82 removed pkg_resources.
        tools += ["setuptools>=77,<82", "wheel", "packaging"]
    return Recipe(
        format=1,
        name=name,
        needs=needs,
        build_requires=tuple(tools),
        pass_environment=("CMAKE_ARGS",),
        patches=_SETUP_PATCHES if files.uses_build_extension else (),
        patch_dirs=(_RECIPES / "setup-py",) if files.uses_build_extension else (),
    )


def _version_from_tags(host: Host, tree: Path) -> dict[str, str]:
    """Return the variable that tells setuptools-scm the version, since the build's copy of the tree has no tags."""
    git = Git(host.runner, tree)
    description = git.attempt("describe", "--tags", "--long", "--match=*[0-9]*").text if git.head() else ""
    match = _DESCRIPTION.fullmatch(description)
    if match is None:
        return {}
    version = match["start"] + match["last_number"]
    if int(match["distance"]):  # As setuptools-scm does, call a later commit a step towards the next version.
        version = f"{match['start']}{int(match['last_number']) + 1}.dev{match['distance']}"
    return {"SETUPTOOLS_SCM_PRETEND_VERSION": version}


def _refined(recipe: Recipe, recipes: Iterable[Recipe]) -> Recipe:
    """Return the recipe with the keys of rockwheel's own recipe for that extension, and then of one of `recipes`."""
    known_extensions = [read_model(path, Recipe) for path in sorted(_RECIPES.glob("*.toml"))]
    for refinement in (*known_extensions, *recipes):
        if canonicalize_name(refinement.name) != recipe.name:
            continue
        changes: dict[str, object] = {}
        for key in refinement.model_fields_set - {"name"}:
            old_value, new_value = getattr(recipe, key), getattr(refinement, key)
            if isinstance(new_value, Mapping):
                changes[key] = {**old_value, **new_value}
            elif key in _LISTS_THAT_ADD_UP:
                changes[key] = (*old_value, *(entry for entry in new_value if entry not in old_value))
            else:
                changes[key] = new_value
        recipe = recipe.model_copy(update=changes)
    return recipe
