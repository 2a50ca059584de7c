"""Reads the version that a Windows binary states in its resources."""

import struct
from typing import IO

from rockwheel.formats.pe.image import Image, Table

# A VS_FIXEDFILEINFO starts with its signature and its own version. The file's version follows, in two halves.
_FIXED_FILE_INFO = struct.pack("<II", 0xFEEF04BD, 0x10000)
_MAX_RESOURCE_BYTES = 16 << 20


def file_version(file: IO[bytes]) -> str | None:
    """Return the file version that Explorer shows, such as `5.8.2.0`, or None if the binary states none."""
    image = Image(file)
    address, size = image.table(Table.RESOURCES)
    if not address:
        return None
    offset = image.read_up_to(address, min(size, _MAX_RESOURCE_BYTES)).find(_FIXED_FILE_INFO)
    if offset < 0:
        return None
    minor, major, revision, build = image.unpack("<4H", address + offset + len(_FIXED_FILE_INFO))
    return f"{major}.{minor}.{build}.{revision}"
