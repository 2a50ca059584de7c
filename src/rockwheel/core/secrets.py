"""Keeps passwords and tokens out of logs, the console and reports."""

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import unquote

MASK = "****"
_URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^\s/\"]+(?=@)")
_URL_TOKEN = re.compile(r"(?i)([?&][\w-]*(?:token|signature|sig|key|password|credential)=)[^\s&\"'\\]+")
_DEFINITION = re.compile(r"((?:TOKEN|SECRET|PASSWORD|API_?KEY)=)[^\s\"']+")
_CREDENTIALS = re.compile(r"(?:^|://)([^\s/:]*:([^\s/]+))@")
_SECRET_NAME = re.compile(
    r"(?i)TOKEN(?!IZ)|SECRET|PASSW|CREDENTIAL|CONNECTION_STRING|KEY$|KEY_|_(PASS|PAT|PWD)$|(^|_)AUTH(_|$|ORIZ)"
)
_NAMES_A_PLACE = re.compile(r"(?i)_(PREFIX|FILE|PATH|DIR|SOCK)$")
# As services make them up: a long run of digits among letters of both cases. A commit's hash has one case.
_RANDOM = re.compile(r"(?<![^\W_])(?=[^\W_]*\d[^\W_\d])(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])[^\W_]{20,}")
_FREE_TEXT = ("error", "message", "fix", "reason", "settings", "environment", "commands")
_SAFE_WORD = r"on|off|true|false|yes|no|\d{1,3}|gfx[0-9a-f]{3,4}|[-/](O[0-3sdx]|g|Z[7i])"
_SAFE_VALUE = re.compile(rf"(?i)(({_SAFE_WORD})([\s,;]+|$))*")
_SHORTEST = 6  # hiding every `1` or `true` would ruin a log

# One process has one set of secrets, and every writer of text must know all of them.
_known: list[str] = []


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def _secret_values(variables: Mapping[str, str]) -> list[str]:
    """The values of variables named like secrets, what looks like a token, and the password in any login."""
    found = []
    for name, value in variables.items():
        words = [value.strip(), *map(str.strip, value.splitlines())] if _is_secret(name) else []
        if not re.search(r"\\|(^|[\s:;])/", value):  # a path may have a random part, and is no secret
            words += _RANDOM.findall(value)
        for login, password in _CREDENTIALS.findall(value):
            found.append(login)
            words += [password, unquote(password)]
        found += [word for word in words if len(word) >= _SHORTEST]
    return found


def remember_secrets(variables: Mapping[str, str]) -> None:
    """From now on, `mask` hides the secrets among these, in whatever text they turn up."""
    _known[:] = sorted({*_known, *_secret_values(variables)}, key=len, reverse=True)


def mask_urls(text: str) -> str:
    return _URL_TOKEN.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text)) if "://" in text else text


def mask(text: str) -> str:
    """The one filter for all that a person or a log gets to see."""
    for secret in _known:
        text = text.replace(secret, MASK)
    return _DEFINITION.sub(rf"\1{MASK}", mask_urls(text))


def mask_document(value: Any, free_text: bool = False) -> Any:
    """For JSON. A path or a name stays even where it holds a secret's letters, since a program will use it."""
    if isinstance(value, dict):
        return {key: mask_document(each, free_text or key in _FREE_TEXT) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [mask_document(each, free_text) for each in value]
    return (mask if free_text else mask_urls)(value) if isinstance(value, str) else value


def mask_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """For the user's own eyes, as in a dry run."""
    remember_secrets(variables)
    return {name: MASK if _is_secret(name) else mask(value) for name, value in variables.items()}


def publishable(variables: Mapping[str, str], ours: Collection[str] = ()) -> dict[str, str]:
    """For a report: every name, but only the values known to be safe, which are switches and the like.

    `ours` names the variables that rockwheel composed itself, from no text of the caller's.
    """
    return {
        name: value if name in ours or _SAFE_VALUE.fullmatch(value) else MASK
        for name, value in mask_environment(variables).items()
    }
