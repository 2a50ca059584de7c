"""A DLL's exports, kept packed: torch's take 15 MB as objects, and most DLLs' are never asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import msgpack  # type: ignore[import-untyped]
from isal import isal_zlib

Symbol = str | int
"""A name, or an ordinal."""


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> dict[Symbol, None]:
    return dict.fromkeys(msgpack.unpackb(isal_zlib.decompress(packed)))


@dataclass(frozen=True)
class Exports:
    """Every name and ordinal."""

    packed: bytes
    forwarders: dict[Symbol, str]
    """Those that stand for another DLL's export, with its `dll.symbol`."""

    @classmethod
    def of(cls, symbols: list[Symbol], forwarders: dict[Symbol, str]) -> "Exports":
        return cls(isal_zlib.compress(msgpack.packb(symbols), 1), forwarders)

    def __contains__(self, symbol: object) -> bool:
        return symbol in _unpacked(self.packed)

    def __iter__(self) -> Iterator[Symbol]:
        return iter(_unpacked(self.packed))
