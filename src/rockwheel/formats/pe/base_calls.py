"""Finds x64 calls that go through a pointer to the image's own first byte."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.relocations import pointers

_BLOCK = 1 << 20
# Each is an opcode, a ModRM byte and a displacement from the next instruction.
_SIZE = 6
_CALL_OR_JUMP = re.compile(rb"\xff(?=[\x15\x25](....))", re.DOTALL)
_LOAD = re.compile(rb"\x8b(?=[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.DOTALL)


class BaseCall(NamedTuple):
    address: int
    slot: int


def find_base_calls(image: Image) -> tuple[BaseCall, ...]:
    slots = {at for at, value in pointers(image, struct.pack("<Q", image.base)) if value == image.base}
    if not slots:
        return ()
    from rockwheel.formats.pe.pointer_flow import PointerFlow  # most binaries need no disassembler

    flow = PointerFlow(image)
    calls = [BaseCall(*use) for use in _uses(image, slots, _CALL_OR_JUMP)]
    # A load alone is no fault: MinGW's runtime reads __ImageBase that way.
    for address, slot in _uses(image, slots, _LOAD):
        if flow.is_called(address - 1):  # from its REX prefix
            calls.append(BaseCall(address - 1, slot))
    return tuple(sorted(calls))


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
