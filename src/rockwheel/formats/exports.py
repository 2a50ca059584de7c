"""A DLL's exports, kept packed: torch's take 15 MB as objects, and most DLLs' are never asked for."""

import marshal
from collections.abc import Iterator, Mapping
from functools import lru_cache

from isal import isal_zlib

Symbol = str | int
"""A name, or an ordinal."""


def _symbols(packed: bytes) -> list[Symbol]:
    return list(marshal.loads(isal_zlib.decompress(packed)))


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> frozenset[Symbol]:
    return frozenset(_symbols(packed))


class Exports(Mapping[Symbol, str | None]):
    """Every name and ordinal. A forwarder has its `dll.symbol` as the value."""

    def __init__(self, table: Mapping[Symbol, str | None]) -> None:
        self.forwarders = {symbol: target for symbol, target in table.items() if target}
        self._count = len(table)
        self._packed = isal_zlib.compress(marshal.dumps(list(table)), 1)

    def __contains__(self, symbol: object) -> bool:
        return symbol in _unpacked(self._packed)

    def __getitem__(self, symbol: Symbol) -> str | None:
        if symbol not in self:
            raise KeyError(symbol)
        return self.forwarders.get(symbol)

    def __iter__(self) -> Iterator[Symbol]:
        return iter(_symbols(self._packed))

    def __len__(self) -> int:
        return self._count
