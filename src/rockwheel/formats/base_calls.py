"""Finds x64 calls that go through a pointer to the image's own first byte."""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image, Table

_PAGE = 4096
_DIR64 = 10 << 12
_CALL_SIZE = 6
_BLOCK = 1 << 20
# `call [rip+n]` and `jmp [rip+n]`. Plain loads are left out: MinGW's runtime reads __ImageBase that way.
_INDIRECT_CALL = re.compile(rb"\xff(?=[\x15\x25](....))", re.DOTALL)


@dataclass(frozen=True)
class BaseCall:
    address: int
    slot: int


def find_base_calls(image: Image) -> tuple[BaseCall, ...]:
    slots = set(_slots_holding_the_base(image))
    if not slots:
        return ()
    calls = []
    for section in image.sections:
        if section.executable:
            for offset, code in section.stored.blocks(_BLOCK, overlap=_CALL_SIZE - 1):
                for match in _INDIRECT_CALL.finditer(code):
                    address = section.address + offset + match.start()
                    slot = address + _CALL_SIZE + int.from_bytes(match[1], "little", signed=True)
                    if slot in slots:
                        calls.append(BaseCall(address, slot))
    return tuple(calls)


def _slots_holding_the_base(image: Image) -> Iterator[int]:
    base = struct.pack("<Q", image.base)
    address, size = image.table(Table.RELOCATIONS)
    end = address + size
    while address + 8 <= end:
        page, block_size = image.unpack("<II", address)
        if block_size == 0:
            return
        if not 8 <= block_size <= 4 * _PAGE:
            raise FormatError("its relocation table is damaged")
        # An entry is its type above its offset, so sorting brings the DIR64 ones together.
        entries = sorted(image.unpack(f"<{(block_size - 8) // 2}H", address + 8))
        pointers = entries[bisect_left(entries, _DIR64) : bisect_left(entries, _DIR64 + _PAGE)]
        if pointers:
            first = page + pointers[0] - _DIR64
            content = image.read_up_to(first, _PAGE + 8)
            if base in content:
                offsets = (entry - pointers[0] for entry in pointers)
                yield from (first + offset for offset in offsets if content.startswith(base, offset))
        address += block_size
