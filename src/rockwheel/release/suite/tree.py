"""Finds a recipe's tests in a source tree, and copies them out of it.

The tests run in the copy, so they can neither write into the tree nor import its unbuilt package.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.system.files import any_length
from rockwheel.system.text import read_text


def find_test_files(tree: Path, recipe: Recipe, wheel: Path) -> tuple[str, ...]:
    """Return the files that the recipe lists. Raise UsageError unless the tree has them for the wheel's version."""
    files: list[str] = []
    for pattern in recipe.suite_files:
        matches = [match for match in _matches(tree, pattern) if (tree / match).is_file()]
        if not matches:
            raise UsageError(
                f"{tree} has no file {pattern}, which is in the suite of {recipe.name}.",
                f"Give --suite the top folder of a {recipe.title or recipe.name} source tree, "
                "or name other `suite-files` in a --recipe.",
            )
        files += matches
    _check_version(tree, recipe, wheel)
    package = recipe.module.partition(".")[0]
    for source in _sources(tree, recipe, files):
        is_package = source in (package, f"{package}.py", f"{package}/__init__.py")
        if is_package or (tree / source / package / "__init__.py").is_file():
            raise UsageError(
                f"The suite of {recipe.name} includes {source}, which the tests would import in the wheel's place.",
                "Let `suite-support` name only the tests' own files and folders.",
            )
    return tuple(dict.fromkeys(files))


def _check_version(tree: Path, recipe: Recipe, wheel: Path) -> None:
    """Refuse the tests of another series, whose failures would say nothing about the wheel."""
    if not recipe.version_file or not (tree / recipe.version_file).is_file():
        return
    series = re.search(r"(\d+)\.(\d+)", read_text(tree / recipe.version_file))
    version = parse_name(wheel).version
    if series and (int(series[1]), int(series[2])) != (version.major, version.minor):
        raise UsageError(
            f"{tree} has the tests of {recipe.name} {series[0]}, and {wheel.name} is of another series.",
            "Give --suite the tree that the wheel was built from.",
        )


def copy_tests(tree: Path, recipe: Recipe, files: Sequence[str], destination: Path, work_dir: Path) -> None:
    """Copy the test files and what they need. The work folder is left out, in case it lies among them."""
    for source in _sources(tree, recipe, files):
        for file in _files_under(any_length(tree / source), any_length(work_dir.resolve())):
            copy = any_length(destination / file.relative_to(any_length(tree)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _sources(tree: Path, recipe: Recipe, files: Sequence[str]) -> list[str]:
    return [*files, *(match for pattern in recipe.suite_support for match in _matches(tree, pattern))]


def _matches(tree: Path, pattern: str) -> list[str]:
    try:
        return sorted(path.relative_to(tree).as_posix() for path in tree.glob(pattern))
    except ValueError as error:
        raise UsageError(f"The recipe's pattern {pattern} is not valid: {error}.", "Correct it.") from error


def _files_under(source: Path, work_dir: Path) -> Iterator[Path]:
    if source.is_file():
        yield source
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [
            name for name in subfolders if name != "__pycache__" and Path(folder, name).resolve() != work_dir
        ]
        yield from (path for name in names if (path := Path(folder, name)).is_file())
