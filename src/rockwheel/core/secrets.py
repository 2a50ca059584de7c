"""Keeps the user's passwords and tokens out of the console, logs, JSON and reports.

`known_safe.py` decides what may be shown. This module applies that to three kinds of text:

- A value that rockwheel prints itself goes through `shown_value` or `mask_environment`.
- A message, or the output of a tool, may quote a value anywhere. It goes through `mask`.
- A result, such as a wheel's path, is data. It goes through `mask_urls`, which changes nothing but URLs.

A file that is read again, such as a pinned plan, is never masked.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, unquote

from rockwheel.core.known_safe import (
    MASK,
    SWITCH,
    URL,
    redact_url,
    redact_value,
    redact_variable,
    without_credentials,
)

__all__ = [
    "MASK",
    "Verbatim",
    "forget_secrets",
    "mask",
    "mask_document",
    "mask_environment",
    "mask_output",
    "mask_urls",
    "publishable",
    "remember_folders",
    "remember_secrets",
    "remember_urls",
    "shown_value",
    "without_credentials",
]

# The values of these JSON keys are for people to read, and may quote a tool or a user's variable.
_MESSAGE_KEYS = ("error", "message", "fix", "reason")
_ONLY_SWITCHES = re.compile(rf"(?:(?:{SWITCH})(?:[\s,;]+|$))*", re.IGNORECASE)
# A shorter secret is hidden only where it stands as a word, or it would cut holes into other words.
_SHORTEST_INSIDE_A_WORD = 6
# A shorter value protects nothing, and hiding every `a` or `me` would ruin a message.
_SHORTEST_SECRET = 3


class Verbatim(str):
    """A string that a program will use as it is, so that `mask_document` must leave it alone."""


class _Filter:
    """Replaces given secrets in any text, except where they are part of a known folder's path."""

    def __init__(self, secrets: Iterable[str] = (), folders: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self.folders = frozenset(folders)
        patterns = {
            spelling: _pattern(spelling) for secret in self.secrets for spelling in _spellings(secret)
        }
        if patterns:  # A folder's match starts before that of a secret inside it, and so uses the secret up.
            patterns |= {folder: re.escape(folder) for folder in self.folders}
        longest_first = sorted(patterns, key=len, reverse=True)
        self._pattern = re.compile("|".join(patterns[text] for text in longest_first) or "(?!)")

    def extended(self, secrets: Iterable[str] = (), folders: Iterable[str] = ()) -> "_Filter":
        """Return a filter that also knows these secrets and folders."""
        return _Filter(self.secrets.union(secrets), self.folders.union(folders))

    def apply(self, text: str) -> str:
        return self._pattern.sub(lambda found: found[0] if found[0] in self.folders else MASK, text)


def _spellings(secret: str) -> set[str]:
    """Return the ways in which a tool may print a secret: as it is, and escaped for a URL, JSON or Python."""
    return {
        secret,
        unquote(secret),
        quote(secret, safe="", errors="replace"),
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
    }


def _pattern(secret: str) -> str:
    """Return the regular expression that finds a secret: anywhere if it is long, and otherwise as a word."""
    if len(secret) >= _SHORTEST_INSIDE_A_WORD:
        return re.escape(secret)
    return rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"


# One process has one set of secrets, and every writer of text must know all of them.
_filter = _Filter()
_users_variables: set[tuple[str, str]] = set()


def remember_secrets(variables: Mapping[str, str]) -> None:
    """Make `mask` hide whatever is not known to be safe in these variables, which the user gave to a build."""
    global _filter
    _users_variables.update(variables.items())
    _filter = _filter.extended(_secrets_in_variables(variables))


def remember_urls(*texts: str) -> None:
    """Make `mask` hide the unsafe parts of the URLs in these texts, even where a tool prints a part alone."""
    global _filter
    _filter = _filter.extended(_secrets_in_urls(texts))


def remember_folders(folders: Iterable[PurePath]) -> None:
    """Make `mask` leave these folders' paths whole, even if a hidden value is also the name of one of them."""
    global _filter
    _filter = _filter.extended(
        folders=[text for folder in folders for text in (str(folder), folder.as_posix())]
    )


def forget_secrets() -> None:
    """Drop all that was remembered, before another command runs in this process."""
    global _filter
    _filter = _Filter()
    _users_variables.clear()


def _secrets_in_variables(variables: Mapping[str, str]) -> list[str]:
    return [part for name, value in variables.items() for part in redact_variable(name, value).hidden]


def _secrets_in_urls(texts: Iterable[str]) -> list[str]:
    """Return the parts that are not known to be safe of every URL in these texts."""
    urls = set()
    for text in texts:
        urls.update(URL.findall(text))
        if URL.match(text) and "\n" not in text:
            urls.add(text)  # Its password may hold a quote or a space, at which the pattern stops.
    return [part for url in urls for part in redact_url(url).hidden]


def mask_urls(text: str) -> str:
    """Hide what is not known to be safe in each URL of a text, and leave the rest of the text alone."""
    if "://" not in text:
        return text
    return URL.sub(lambda url: redact_url(url[0]).shown, text)


def mask(text: str) -> str:
    """Hide the remembered secrets, and the unsafe parts of any URL, in a message or a line of a log."""
    return mask_urls(_filter.apply(text))


def mask_output(output: str, command: Iterable[str], variables: Mapping[str, str]) -> str:
    """Mask a program's output, and also hide the secrets in the command and the user's variables that it got.

    A URL in the output counts as given too, since the program may have read it from its own settings.
    """
    secrets = [*_secrets_in_variables(variables), *_secrets_in_urls([*command, output])]
    return mask_urls(_filter.extended(secrets).apply(output))


def shown_value(value: str) -> str:
    """Return a user's value with all that is not known to be safe replaced by the mask."""
    return redact_value(value).shown


def mask_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return variables as the console may show them.

    A variable that `remember_secrets` was given is the user's. Any other is one that rockwheel composed, and
    is shown apart from the secrets that it quotes.
    """
    return {
        name: redact_variable(name, value).shown if (name, value) in _users_variables else mask(value)
        for name, value in variables.items()
    }


def publishable(variables: Mapping[str, str], safe_names: Collection[str] = ()) -> dict[str, str]:
    """Return variables as a published report may hold them, which is less than the console shows.

    Every name stays. A value stays if it consists of switches, or if `safe_names` names the variable as one that
    rockwheel composed from no text of the user's.
    """
    return {
        name: value if name in safe_names or _ONLY_SWITCHES.fullmatch(value) else MASK
        for name, value in variables.items()
    }


def mask_document(value: Any, is_message: bool = False) -> Any:
    """Mask a document for JSON. Its messages go through `mask`, and its other strings through `mask_urls`."""
    if isinstance(value, dict):
        return {key: mask_document(inner, is_message or key in _MESSAGE_KEYS) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [mask_document(inner, is_message) for inner in value]
    if not isinstance(value, str) or isinstance(value, Verbatim):
        return value
    return mask(value) if is_message else mask_urls(value)
