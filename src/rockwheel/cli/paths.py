"""Expands the wildcards that cmd.exe and PowerShell leave alone."""

import glob
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import wheels_in


def expand(patterns: Iterable[str]) -> list[Path]:
    paths = []
    for pattern in patterns:
        if Path(pattern).exists():
            paths.append(Path(pattern))
            continue
        # Brackets are ordinary in Windows names.
        wanted = pattern.strip().replace("\\", "/").replace("[", "[[]")
        hits = sorted(glob.glob(wanted, recursive=True))  # noqa: PTH207
        if not hits:
            problem = "matches no file" if {"*", "?"} & set(pattern) else "does not exist"
            raise UsageError(f"{pattern} {problem}.", "Check the path.")
        paths += map(Path, hits)
    return list(dict.fromkeys(paths))


def expand_wheels(patterns: Iterable[str]) -> list[Path]:
    """A folder gives its wheels and its subfolders', since a build makes a subfolder for each --arch."""
    wheels = []
    for path in expand(patterns):
        if not path.is_dir():
            wheels.append(path)
            continue
        inner = [
            it for it in sorted(path.iterdir()) if it.is_dir() and it.name != "simple" and it.name[0] != "."
        ]
        if not (found := [wheel for folder in (path, *inner) for wheel in wheels_in(folder)]):
            raise UsageError(f"{path} holds no wheel.", "Give a .whl file, or the output folder of a build.")
        wheels += found
    return list(dict.fromkeys(wheels))
