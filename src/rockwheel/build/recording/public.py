"""Decides which of a user's variables and addresses a build record may hold.

A record is published, and must be the same on every machine. So it holds less than the console shows: no path.
"""

import os
import re
from collections.abc import Mapping

from rockwheel import data
from rockwheel.core.globs import matcher
from rockwheel.core.known_safe import MASK, redact_url, redact_value, without_credentials

_JOB_COUNTS = ("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL")
# Only a flag such as /O2 has a slash that is no part of a path or a URL.
_PATH_SEPARATOR = re.compile(r"\\|(?<=\S)/")
# A pinned plan gives this label to a project that makes its own version.
_TIME_LABEL = re.compile(r"\+\d{14}")
_LABEL = re.compile(r"[\w.+-]+")
_NETWORK_URL = re.compile(r"(?:https?|git|ssh)://(?:\w[\w.-]*@)?[\w\[][^\s]*")
_SCP_ADDRESS = re.compile(r"(?:\w[\w.-]*@)?\w[\w.-]+:(?!//)[\w~/][\w./~-]*")
_GITHUB = re.compile(r"(?:https?://|(?:ssh://)?git@)github\.com[:/](?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?")


def public_variables(variables: Mapping[str, str], label_variable: str | None = None) -> dict[str, str]:
    """Return the variables that can change a wheel, sorted by name, with the mask for each unsafe value.

    The value of `label_variable` becomes a part of the wheel's name, so it is no secret.
    """
    is_neutral = matcher([*data.load("environment")["neutral"], *_JOB_COUNTS], ignore_case=True).match
    recorded = {}
    for name, value in sorted(variables.items()):
        if name == label_variable and _LABEL.fullmatch(value):
            recorded[name] = value
        elif not is_neutral(name):
            recorded[name] = public_value(value)
    return recorded


def public_value(value: str) -> str:
    """Return the value if it is known to hold no secret and no path, and otherwise the mask."""
    if _TIME_LABEL.fullmatch(value):
        return value
    has_top_folder = any(word.startswith("/") and os.path.isdir(word) for word in value.split())  # noqa: PTH112
    if has_top_folder or _PATH_SEPARATOR.search(value) or redact_value(value).shown != value:
        return MASK
    return value


def public_address(address: str) -> str | None:
    """Return a URL without its login and query, and with the mask for each unsafe part of its path.

    Return None for anything that is not on the network, such as a folder. GitHub's spellings all become one.
    """
    address = without_credentials(address)
    github = _GITHUB.fullmatch(address)
    if github:
        return f"https://github.com/{github['name']}"
    if _NETWORK_URL.fullmatch(address):
        return redact_url(address).shown
    return address if _SCP_ADDRESS.fullmatch(address) else None


def is_fetchable(address: str | None) -> bool:
    """Tell whether a recorded address is whole, and one that rockwheel would itself have recorded."""
    return address is not None and MASK not in address and public_address(address) == address
