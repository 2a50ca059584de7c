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
_BLOCK = 1 << 20
# Each is an opcode, a ModRM byte and a displacement from the next instruction.
_SIZE = 6
_CALL_OR_JUMP = re.compile(rb"\xff(?=[\x15\x25](....))", re.DOTALL)
_LOAD = re.compile(rb"\x8b(?=[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.DOTALL)


@dataclass(frozen=True)
class BaseCall:
    address: int
    slot: int


def find_base_calls(image: Image) -> tuple[BaseCall, ...]:
    slots = set(_slots_holding_the_base(image))
    if not slots:
        return ()
    from rockwheel.formats.pointer_flow import PointerFlow  # most binaries need no disassembler

    flow = PointerFlow(image)
    calls = [BaseCall(*use) for use in _uses(image, slots, _CALL_OR_JUMP)]
    # A load alone is no fault: MinGW's runtime reads __ImageBase that way.
    for address, slot in _uses(image, slots, _LOAD):
        if flow.is_called(address - 1):  # from its REX prefix
            calls.append(BaseCall(address - 1, slot))
    return tuple(sorted(calls, key=lambda call: call.address))


def _uses(image: Image, slots: set[int], instruction: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    """Where such an instruction names one of the slots, and which."""
    for section in image.sections:
        if section.executable:
            for offset, code in section.stored.blocks(_BLOCK, overlap=_SIZE - 1):
                for match in instruction.finditer(code):
                    address = section.address + offset + match.start()
                    slot = address + _SIZE + int.from_bytes(match[1], "little", signed=True)
                    if slot in slots:
                        yield address, slot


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
