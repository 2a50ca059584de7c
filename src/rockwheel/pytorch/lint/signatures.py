"""Tells overloads apart, in a way that holds for both an operator's schema and its C++ function."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_PUNCTUATION = re.compile(r"[,()<\[\]{}]|(?<!-)>")
_TENSOR = re.compile(r"Tensor(List|ListRef|Ref)?\b")


class Signature(NamedTuple):
    qualified_name: str
    takes_tensors: tuple[bool, ...]
    """One for each parameter."""

    @property
    def name(self) -> str:
        return self.qualified_name.rpartition("::")[2]


def signature(qualified_name: str, parameters: Iterable[str]) -> Signature:
    return Signature(qualified_name, tuple(bool(_TENSOR.search(parameter)) for parameter in parameters))


def split_call(text: str) -> tuple[str, list[str]] | None:
    """For text that ends in a list in parentheses: what comes before the list, and its items."""
    text = text.rstrip()
    if not text.endswith(")"):
        return None
    items: list[str] = []
    depth, end = 0, len(text) - 1
    # Blanked comments leave a long run of spaces in front.
    for mark in reversed(list(_PUNCTUATION.finditer(text, len(text) - len(text.lstrip())))):
        depth += (mark[0] in ")>]}") - (mark[0] in "(<[{")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            items.insert(0, text[mark.end() : end].strip())
            end = mark.start()
        if depth == 0:
            return text[:end], [item for item in items if item not in ("", "void")]
    return None
