"""Makes text safe to print.

A name from a wheel or a tool must not steer the terminal, forge a line of ours or command GitHub Actions, and
a URL must not show its token.
"""

import json
import re
from typing import Any

from rockwheel.core.secrets import mask, mask_document, mask_urls

# These are the control characters except tab and LF, the marks of writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::name::` at the start of a line, after any space, and `##[name]` anywhere.
_ACTIONS_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Mask a result's URLs, spell out its control characters and break up Actions commands. Line breaks stay."""
    text = mask_urls(text).replace("\r\n", "\n")
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0]).strip("'"), text)
    return _ACTIONS_COMMAND.sub(r"\1\2\\", text)


def printable_message(text: str) -> str:
    """Do as `printable` does, and also hide the user's secrets, since a message may quote anything."""
    return printable(mask(text))


def one_line(name: str) -> str:
    """Do as `printable` does, and also spell out line breaks. The result is safe to wrap at any space."""
    text = printable(mask_urls(name).replace("\r", "\\r").replace("\n", "\\n"))
    return re.sub(r"(?<=\s)::", r":\\:", text)


def json_text(document: Any) -> str:
    """Return a document as masked JSON, spelled so that GitHub Actions finds no command in it."""
    return json.dumps(mask_document(document), indent=1).replace("##[", "##\\u005b")
