"""Look-ups in the tables of DLL names."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

from rockwheel import data


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)", re.IGNORECASE)


def matches(name: str, patterns: Iterable[str]) -> bool:
    return bool(_compiled(tuple(patterns)).match(name))


def is_listed(dll: str, *lists: str) -> bool:
    """Whether one of these lists of `windows.toml` has the DLL."""
    return any(matches(dll, data.load("windows")[name]) for name in lists)
