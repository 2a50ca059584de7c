"""C++ symbol names as people read them."""

import re
from collections.abc import Iterable

from pydemumble import demangle  # type: ignore[import-untyped]

# LLVM's demangler recurses without a limit. MSVC itself hashes any name longer than this.
_MAX_LENGTH = 4096
_NOISE = re.compile(r"\b(?:(?:public|protected|private): |(?:class|struct|enum|union|__cdecl) )")


def readable(symbol: str | int) -> str:
    """`void at::f(int)` for `?f@at@@YAXH@Z`. Any other name comes back as it is."""
    if isinstance(symbol, int):
        return f"ordinal {symbol}"
    if not symbol.startswith(("?", "_Z")) or len(symbol) > _MAX_LENGTH:
        return symbol
    return _NOISE.sub("", demangle(symbol)) or symbol


def plain_name(symbol: str) -> str:
    """`at::f` for `?f@at@@YAXH@Z`: no types and no template arguments."""
    text, nested = readable(symbol), 1
    while nested:
        text, nested = re.subn(r"<[^<>]*>", "", text)
    return re.split(r"[ *&]", text.partition("(")[0])[-1]


def overloads(symbol: str, others: Iterable[str | int]) -> list[str]:
    """The symbols that name the same C++ function with another signature."""
    stem = re.match(r"\?[^@]+@|_ZN?K?\d+[^\W\d]", symbol)
    if not stem:
        return []
    name = plain_name(symbol)
    alike = (other for other in others if isinstance(other, str) and other.startswith(stem[0]))
    return [other for other in alike if plain_name(other) == name]
