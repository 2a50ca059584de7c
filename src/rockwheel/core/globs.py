"""Matches names against shell patterns, in which `*` also crosses folders."""

import fnmatch
import re
from collections.abc import Iterable

_MATCHES_NOTHING = "(?!)"


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> re.Pattern[str]:
    """Compile shell patterns into one expression, whose `match` accepts a name that any of them covers."""
    expression = "|".join(map(fnmatch.translate, patterns)) or _MATCHES_NOTHING
    return re.compile(expression, re.IGNORECASE if ignore_case else 0)
