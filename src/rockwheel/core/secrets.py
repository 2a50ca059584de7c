"""Keeps passwords and tokens out of logs, reports and errors."""

import re
from collections.abc import Iterable, Mapping

MASK = "****"
_URL_CREDENTIALS = re.compile(r"(?<=://)[^\s/\"]+(?=@)")
_URL_TOKEN = re.compile(r"(?i)([?&][\w-]*(?:token|signature|sig|key|password|credential)=)[^\s&\"'\\]+")
_SECRET_NAME = re.compile(r"(?i)TOKEN|SECRET|PASSW|CREDENTIAL|CONNECTION_STRING|(^|_)(KEY|AUTH)(_|$)")


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """Short ones are left out: hiding every `1` or `true` would ruin a log."""
    return [value for name, value in variables.items() if _SECRET_NAME.search(name) and len(value) > 5]


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide the credentials of every URL in the text, and these secrets."""
    for secret in secrets:
        text = text.replace(secret, MASK)
    if "://" not in text:
        return text
    return _URL_TOKEN.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))


def mask_environment(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: MASK if _SECRET_NAME.search(name) else mask(value) for name, value in variables.items()}
