"""Turns the paths on a command line into files, expanding the wildcards that cmd and PowerShell leave alone."""

import glob
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import wheels_in


def expand(patterns: Iterable[str]) -> list[Path]:
    """Return the paths that the patterns name, each once. Raise UsageError for a pattern that names none."""
    paths = []
    for pattern in patterns:
        paths += [Path(pattern)] if Path(pattern).exists() else _matches(pattern)
    return list(dict.fromkeys(paths))


def _matches(pattern: str) -> list[Path]:
    # Only `*` and `?` are wildcards, since brackets are ordinary in Windows names.
    escaped = pattern.strip().replace("\\", "/").replace("[", "[[]")
    matches = sorted(glob.glob(escaped, recursive=True))  # noqa: PTH207
    if not matches:
        problem = "matches no file" if "*" in pattern or "?" in pattern else "does not exist"
        raise UsageError(f"{pattern} {problem}.", "Check the path.")
    return [Path(match) for match in matches]


def expand_wheels(patterns: Iterable[str]) -> list[Path]:
    """Return the files that the patterns name, with each folder replaced by its wheels."""
    wheels = []
    for path in expand(patterns):
        wheels += _wheels_of_output_folder(path) if path.is_dir() else [path]
    return list(dict.fromkeys(wheels))


def _wheels_of_output_folder(folder: Path) -> list[Path]:
    """Return the wheels of a folder and of its subfolders, since a build makes one for each --arch.

    The index's folder and hidden folders are left out.
    """
    wheels = list(wheels_in(folder))
    for child in sorted(folder.iterdir()):
        if child.is_dir() and child.name != "simple" and not child.name.startswith("."):
            wheels += wheels_in(child)
    if not wheels:
        raise UsageError(f"{folder} holds no wheel.", "Give a .whl file, or the output folder of a build.")
    return wheels
