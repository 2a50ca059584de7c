"""Finds the 64-bit pointers in a PE file, from the table that tells the loader which ones to adjust."""

import struct
from collections.abc import Iterator

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image, Table

_PAGE_SIZE = 4096
_BLOCK_HEADER_SIZE = 8
_POINTER_SIZE = 8
_IMAGE_REL_BASED_DIR64 = 10


def pointers(image: Image, containing: bytes = b"") -> Iterator[tuple[int, int]]:
    """Yield the address and the value of each pointer.

    A search for one value is much faster if `containing` holds its bytes: pages without them are passed over.
    """
    for page, entries in _relocation_blocks(image):
        # A block that holds only padding may name a page that does not exist.
        if not any(entries):
            continue
        # A pointer may start in the last bytes of the page.
        content = image.read_up_to(page, _PAGE_SIZE + _POINTER_SIZE)
        if containing not in content:
            continue
        content = content.ljust(_PAGE_SIZE + _POINTER_SIZE, b"\0")
        for entry in struct.unpack_from(f"<{len(entries) // 2}H", entries):
            kind, offset = divmod(entry, _PAGE_SIZE)
            if kind == _IMAGE_REL_BASED_DIR64:
                yield page + offset, struct.unpack_from("<Q", content, offset)[0]


def _relocation_blocks(image: Image) -> Iterator[tuple[int, bytes]]:
    """Yield the address of each page that has relocations, with the bytes of its 16-bit entries."""
    address, size = image.table(Table.RELOCATIONS)
    end = address + size
    while address + _BLOCK_HEADER_SIZE <= end:
        page, block_size = image.unpack("<II", address)
        if block_size == 0:
            return
        if not _BLOCK_HEADER_SIZE <= block_size <= 4 * _PAGE_SIZE:
            raise FormatError("its relocation table is damaged")
        if block_size > _BLOCK_HEADER_SIZE:
            yield page, image.read_up_to(address + _BLOCK_HEADER_SIZE, block_size - _BLOCK_HEADER_SIZE)
        address += block_size
