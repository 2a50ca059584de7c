"""The 64-bit pointers that a PE file's loader adjusts."""

import struct
from bisect import bisect_left
from collections.abc import Iterator

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image, Table

_PAGE = 4096
_DIR64 = 10 << 12


def pointers(image: Image, containing: bytes = b"") -> Iterator[tuple[int, int]]:
    """Each one's address and value. Pages without the bytes `containing` are passed over, which is quick."""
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
        if wide := entries[bisect_left(entries, _DIR64) : bisect_left(entries, _DIR64 + _PAGE)]:
            first = page + wide[0] - _DIR64
            content = image.read_up_to(first, _PAGE + 8).ljust(_PAGE + 8, b"\0")
            for entry in wide if containing in content else ():
                yield first + entry - wide[0], struct.unpack_from("<Q", content, entry - wide[0])[0]
        address += block_size
