"""Keeps names from wheels and tools as text: none may steer the terminal, forge a line or command the runner."""

import json
import re
from typing import Any

from rockwheel.core.secrets import mask, mask_document

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::name::` at the start of a line, after any space, and `##[name]` anywhere.
_ACTIONS_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """With secrets masked, and control characters spelled out. Line breaks stay."""
    spelled = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask(text).replace("\r\n", "\n"))
    return _ACTIONS_COMMAND.sub(r"\1\2\\", spelled)


def one_line(name: str) -> str:
    """Also safe to wrap at any space."""
    spelled = printable(mask(name).replace("\r", "\\r").replace("\n", "\\n"))
    return re.sub(r"(?<=\s)::", r":\\:", spelled)


def json_text(document: Any) -> str:
    return json.dumps(mask_document(document), indent=1).replace("##[", "##\\u005b")
