"""The 64-bit pointers that a PE file's loader adjusts."""

import struct
from collections.abc import Iterator

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image, Table

_PAGE = 4096
_DIR64 = 10 << 12  # an entry is its type above its offset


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
        entries = image.read_up_to(address + 8, block_size - 8) if block_size > 8 else b""
        # A block of padding alone may name a page that does not exist.
        if any(entries) and containing in (content := image.read_up_to(page, _PAGE + 8)):
            content = content.ljust(_PAGE + 8, b"\0")
            for entry in struct.unpack_from(f"<{len(entries) // 2}H", entries):
                if 0 <= (offset := entry - _DIR64) < _PAGE:
                    yield page + offset, struct.unpack_from("<Q", content, offset)[0]
        address += block_size
