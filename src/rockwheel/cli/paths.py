"""Expands the wildcards that cmd.exe and PowerShell leave alone."""

import glob
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.errors import UsageError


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
