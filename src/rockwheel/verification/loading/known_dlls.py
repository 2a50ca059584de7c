"""Looks names up in the tables of what Windows, Python and the GPU runtimes provide."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from rockwheel import data
from rockwheel.core.globs import matcher

# These are the names of the lists and of the tables in data/windows.toml.
_ListName = Literal["system", "api-sets", "redistributable", "debug", "python", "gpu-driver", "loaded-whole"]
_TableName = Literal["first-windows", "runtimes", "openmp"]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Return whether any of the shell patterns matches the name, in any letter case."""
    return bool(_compiled(tuple(patterns)).match(name))


def is_listed(name: str, *lists: _ListName) -> bool:
    """Return whether one of these lists of `windows.toml` has the name."""
    return any(matches(name, data.load("windows")[list_name]) for list_name in lists)


def group_of(dll: str, table: _TableName) -> str | None:
    """Return the key under which a table of `windows.toml` lists the DLL, such as `CUDA` in `runtimes`."""
    groups: dict[str, list[str]] = data.load("windows")[table]
    return next((group for group, patterns in groups.items() if matches(dll, patterns)), None)


def api_set_exists(dll: str) -> bool:
    """Return whether Windows 10 has this API set. The loader ignores the last number of its name."""
    without_last_number = dll.lower().rpartition("-")[0]
    return without_last_number in _data_lines("api_sets") or group_of(dll, "first-windows") is not None


@cache
def python_exporters() -> dict[str, list[str]]:
    """Map each symbol of CPython to the DLLs that export it.

    The label `312` stands for python312.dll, and `abi312` for the python3.dll of Python 3.12.
    """
    exporters: dict[str, list[str]] = {}
    for line in _data_lines("python_exports"):
        labels, symbols = line.split(": ")
        exporters |= dict.fromkeys(symbols.split(), labels.split())
    return exporters


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return matcher(patterns, ignore_case=True)


@cache
def _data_lines(name: str) -> frozenset[str]:
    """Return the lines of `data/<name>.txt` that are not comments."""
    text = Path(data.__file__).with_name(f"{name}.txt").read_text(encoding="ascii")
    return frozenset(line for line in text.splitlines() if not line.startswith("#"))
