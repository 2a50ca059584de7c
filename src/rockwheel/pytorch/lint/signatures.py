"""Tells overloads apart, in a way that gives the same result for an operator's schema and its C++ function."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_COMMA_OR_BRACKET = re.compile(r"[,()<\[\]{}]|(?<!-)>")  # The `>` of an arrow closes nothing.
_TENSOR_TYPE = re.compile(r"Tensor(List|ListRef|Ref)?\b")


class Signature(NamedTuple):
    """Identifies a function by its name, and by which of its parameters are tensors."""

    qualified_name: str
    parameter_is_tensor: tuple[bool, ...]

    @classmethod
    def of(cls, qualified_name: str, parameters: Iterable[str]) -> "Signature":
        """Return the signature of a function whose parameters are given as text, in C++ or as in a schema."""
        return cls(qualified_name, tuple(bool(_TENSOR_TYPE.search(parameter)) for parameter in parameters))

    @property
    def name(self) -> str:
        """Return the function's name without its namespaces."""
        return self.qualified_name.rpartition("::")[2]


class Declaration(NamedTuple):
    """Holds the two parts of text such as `Tensor add(Tensor a, int b)`."""

    before_parameters: str
    parameters: list[str]


def split_declaration(text: str) -> Declaration | None:
    """Split text that ends in a parameter list, or return None if it does not end in one."""
    text = text.rstrip()
    if not text.endswith(")"):
        return None
    first_word = len(text) - len(text.lstrip())  # Blanked comments can leave a long run of spaces in front.
    parameters: list[str] = []
    parameter_end = len(text) - 1
    depth = 0
    # Reading from the end finds the last list, whatever brackets come before it.
    for mark in reversed(list(_COMMA_OR_BRACKET.finditer(text, first_word))):
        if mark[0] in ")>]}":
            depth += 1
        elif mark[0] in "(<[{":
            depth -= 1
        if depth == 0 or (depth == 1 and mark[0] == ","):
            parameter = text[mark.end() : parameter_end].strip()
            if parameter not in ("", "void"):
                parameters.insert(0, parameter)
            parameter_end = mark.start()
        if depth == 0:
            return Declaration(text[: mark.start()], parameters)
    return None
