"""Turns mangled C++ symbol names into the text that a programmer would write."""

import re
from collections.abc import Iterable

from pydemumble import demangle  # type: ignore[import-untyped]

# LLVM's demangler recurses without a limit. MSVC itself hashes any name longer than this.
_MAX_LENGTH = 4096
_KEYWORDS = re.compile(r"\b(?:(?:public|protected|private): |(?:class|struct|enum|union|__cdecl) )")
_INNERMOST_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_ANONYMOUS = "(anonymous namespace)::"
_LONGEST_WHOLE_SIGNATURE = 80
_LONGEST_LABEL = 200
# Overloads share this start of the mangled name, in Microsoft's scheme or in Itanium's.
_MANGLED_PREFIX = re.compile(r"\?[^@]+@|_ZN?K?\d+[^\W\d]")


def readable(symbol: str | int) -> str:
    """Return the signature, such as `void at::f(int)` for `?f@at@@YAXH@Z`. A C name comes back unchanged."""
    if isinstance(symbol, int):
        return f"ordinal {symbol}"
    if not symbol.startswith(("?", "_Z")) or len(symbol) > _MAX_LENGTH:
        return symbol
    return _KEYWORDS.sub("", demangle(symbol)) or symbol


def plain_name(symbol: str) -> str:
    """Return the name without types or template arguments, such as `at::f` for `?f@at@@YAXH@Z`."""
    signature = readable(symbol).replace(_ANONYMOUS, "")
    while _INNERMOST_TEMPLATE_ARGUMENTS.search(signature):
        signature = _INNERMOST_TEMPLATE_ARGUMENTS.sub("", signature)
    return_type_and_name = signature.partition("(")[0]
    return re.split(r"[ *&]", return_type_and_name)[-1]


def kernel_label(symbol: str) -> str:
    """Return a kernel's signature for a line of text. A long one loses its parameters, and then its end."""
    label = readable(symbol).removeprefix("void ").replace(_ANONYMOUS, "")
    if len(label) > _LONGEST_WHOLE_SIGNATURE:
        label = _without_parameters(label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}..."


def _without_parameters(signature: str) -> str:
    """Put `(...)` for the last pair of parentheses, which may hold others."""
    depth = 0
    for parenthesis in reversed(list(re.finditer("[()]", signature))):
        depth += 1 if parenthesis[0] == ")" else -1
        if depth == 0:
            return f"{signature[: parenthesis.start()]}(...)"
    return signature


def overloads(symbol: str, candidates: Iterable[str | int]) -> list[str]:
    """Return the candidates that name the same C++ function as the symbol, whatever their signature."""
    prefix = _MANGLED_PREFIX.match(symbol)
    if not prefix:
        return []
    name = plain_name(symbol)
    # Demangling is slow, so the prefix rules out most candidates first.
    similar = (other for other in candidates if isinstance(other, str) and other.startswith(prefix[0]))
    return [other for other in similar if plain_name(other) == name]
