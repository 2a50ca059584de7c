"""Look-ups in the tables of what Windows, Python and the GPU runtimes have."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from rockwheel import data
from rockwheel.core.globs import matcher


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return matcher(patterns, ignore_case=True)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return bool(_compiled(tuple(patterns)).match(name))


def is_listed(dll: str, *lists: str) -> bool:
    """Whether one of these lists of `windows.toml` has the DLL."""
    return any(matches(dll, data.load("windows")[name]) for name in lists)


def group_of(dll: str, table: str) -> str | None:
    """The key whose list has the DLL, in this table of `windows.toml`."""
    return next((key for key, dlls in data.load("windows")[table].items() if matches(dll, dlls)), None)


def api_set_exists(dll: str) -> bool:
    return dll.lower().rpartition("-")[0] in _lines("api_sets") or bool(group_of(dll, "first-windows"))


@cache
def python_exporters() -> dict[str, list[str]]:
    """For each symbol of CPython, who exports it: `312` is python312.dll, `abi312` the python3.dll of 3.12."""
    groups = (line.split(": ") for line in _lines("python_exports"))
    listed = ((labels.split(), symbols.split()) for labels, symbols in groups)
    return {symbol: labels for labels, symbols in listed for symbol in symbols}


@cache
def _lines(name: str) -> frozenset[str]:
    text = Path(data.__file__).with_name(f"{name}.txt").read_text(encoding="ascii")
    return frozenset(line for line in text.splitlines() if not line.startswith("#"))
