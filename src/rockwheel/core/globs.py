"""Shell patterns, in which `*` also crosses folders."""

import fnmatch
import re
from collections.abc import Iterable


def matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> re.Pattern[str]:
    """Its `match` takes a name that any of the patterns covers."""
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE * ignore_case)
