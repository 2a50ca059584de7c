"""Keeps passwords and tokens out of logs, reports and errors."""

import re
from collections.abc import Mapping

MASK = "****"
_URL_CREDENTIALS = re.compile(r"(?<=://)[^\s/\"]+(?=@)")
_URL_TOKEN = re.compile(r"(?i)([?&][\w-]*(?:token|signature|sig|key|password|credential)=)[^\s&\"'\\]+")
_SECRET_NAME = re.compile(r"(?i)TOKEN|SECRET|PASSW|CREDENTIAL|CONNECTION_STRING|(^|_)(KEY|AUTH)(_|$)")


def mask(text: str) -> str:
    """Hide the credentials of every URL in the text."""
    if "://" not in text:
        return text
    return _URL_TOKEN.sub(rf"\1{MASK}", _URL_CREDENTIALS.sub(MASK, text))


def mask_environment(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: MASK if _SECRET_NAME.search(name) else mask(value) for name, value in variables.items()}
