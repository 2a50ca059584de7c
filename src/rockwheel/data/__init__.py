"""Loads the tables that change with upstream, and finds the folders that ship with the package."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from rockwheel.core.targets import Target, TargetTable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_HERE = Path(__file__).resolve().parent


@cache
def load(name: str) -> dict[str, Any]:
    """Return the content of `<name>.toml` in this folder. All callers share it, so none may change it."""
    return tomllib.loads((_HERE / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def target_table() -> TargetTable:
    """Return the known GPU targets, with their cards and families."""
    return TargetTable(
        {
            name: Target(name, row["cards"], tuple(row["families"]), row.get("images"))
            for name, row in load("targets").items()
        }
    )


def bundled(folder: str) -> Path:
    """Return the path of the folder `cmake`, `patches`, `recipes` or `sample`.

    It lies inside the installed package, or at the top of the repository in an editable install.
    """
    installed = _HERE.parent / "bundled" / folder
    return installed if installed.is_dir() else _HERE.parents[2] / folder
