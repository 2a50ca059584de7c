"""Writes a ZIP archive from data that is already deflated, which zipfile cannot do."""

import io
import struct
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

ZIP64_LIMIT = 0xFFFF_FFFF
"""A size or offset from this value up needs the ZIP64 extension."""
SEE_ZIP64 = 0xFFFF_FFFF
"""This value stands in a 32-bit field whose real value is in the ZIP64 record."""
ZIP64_FIELD = 0x1
UTF8_NAME = 0x800
EARLIEST = 315532800
"""ZIP cannot store a date before this one, the start of 1980."""

_LATEST = 4354819198  # the end of 2107
_MOST_PLAIN_MEMBERS = 0xFFFF
_MADE_ON_UNIX = 3 << 8
_PLAIN_VERSION, _ZIP64_VERSION = 20, 45


@dataclass
class _Entry:
    """Holds what the two headers of one member say."""

    name: str
    offset: int
    size: int
    crc: int
    compressed_size: int

    @property
    def is_large(self) -> bool:
        """Return whether the sizes need ZIP64.

        The margin is there because deflate can grow its input a little, and the header's length is fixed
        before the data is written.
        """
        return self.size + self.size // 100 >= ZIP64_LIMIT

    @property
    def is_far(self) -> bool:
        """Return whether the offset needs ZIP64."""
        return self.offset >= ZIP64_LIMIT

    @property
    def version(self) -> int:
        """Return the version of ZIP that a reader of this member needs."""
        return _ZIP64_VERSION if self.is_large or self.is_far else _PLAIN_VERSION

    @property
    def mode(self) -> int:
        """Return the Unix file mode. Only a wheel's scripts are executable."""
        is_script = self.name.partition("/")[0].endswith(".data") and "/scripts/" in self.name
        return 0o100755 if is_script else 0o100644


class ZipWriter:
    """Writes members to a seekable file. They all get the same date and the same compression method."""

    def __init__(self, file: BinaryIO, epoch: int, method: int) -> None:
        self._file = file
        self._method = method
        self._entries: list[_Entry] = []
        year, month, day, hour, minute, second = time.gmtime(min(max(epoch, EARLIEST), _LATEST))[:6]
        self._dos_time = hour << 11 | minute << 5 | second // 2
        self._dos_date = (year - 1980) << 9 | month << 5 | day

    def add(self, name: str, size: int, crc: int, pieces: Iterable[bytes]) -> None:
        """Append a member. `size` and `crc` describe its content, and `pieces` are its compressed bytes."""
        pieces = iter(pieces)
        first_piece = next(pieces, b"")
        # Most members are one piece, so this header is usually final, which spares a seek.
        entry = _Entry(name, self._file.tell(), size, crc, compressed_size=len(first_piece))
        self._file.write(self._local_header(entry) + first_piece)
        for piece in pieces:
            entry.compressed_size += self._file.write(piece)
        if entry.compressed_size != len(first_piece):
            self._file.seek(entry.offset)
            self._file.write(self._local_header(entry))
            self._file.seek(entry.compressed_size, io.SEEK_CUR)
        self._entries.append(entry)

    def finish(self) -> None:
        """Write the central directory and the records that end the archive."""
        start, count = self._file.tell(), len(self._entries)
        size = self._file.write(b"".join(map(self._directory_header, self._entries)))
        if count >= _MOST_PLAIN_MEMBERS or max(start, size) >= ZIP64_LIMIT:
            versions = (_MADE_ON_UNIX | _ZIP64_VERSION, _ZIP64_VERSION)
            end_record = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, *versions, 0, 0, count, count, size, start)
            locator = struct.pack("<4sIQI", b"PK\6\7", 0, start + size, 1)
            self._file.write(end_record + locator)
            count, size, start = _MOST_PLAIN_MEMBERS, SEE_ZIP64, SEE_ZIP64
        self._file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, size, start, 0))

    def _local_header(self, entry: _Entry) -> bytes:
        # The offset belongs in the directory alone; uv refuses it here (pypa/wheel#692).
        extra_field = _zip64_field(entry, with_offset=False)
        return b"PK\3\4" + self._shared_fields(entry, extra_field) + entry.name.encode() + extra_field

    def _directory_header(self, entry: _Entry) -> bytes:
        extra_field = _zip64_field(entry, with_offset=entry.is_far)
        offset = SEE_ZIP64 if entry.is_far else entry.offset
        return (
            struct.pack("<4sH", b"PK\1\2", _MADE_ON_UNIX | entry.version)
            + self._shared_fields(entry, extra_field)
            + struct.pack("<3H2I", 0, 0, 0, entry.mode << 16, offset)
            + entry.name.encode()
            + extra_field
        )

    def _shared_fields(self, entry: _Entry, extra_field: bytes) -> bytes:
        """Return the fields that the local header and the directory's header have in common."""
        sizes = (SEE_ZIP64, SEE_ZIP64) if entry.is_large else (entry.compressed_size, entry.size)
        return (
            struct.pack("<5H", entry.version, UTF8_NAME, self._method, self._dos_time, self._dos_date)
            + struct.pack("<3I", entry.crc, *sizes)
            + struct.pack("<2H", len(entry.name.encode()), len(extra_field))
        )


def _zip64_field(entry: _Entry, *, with_offset: bool) -> bytes:
    """Return the extra field with the values that do not fit into 32 bits. It is empty if all of them fit."""
    values = [entry.size, entry.compressed_size] if entry.is_large else []
    if with_offset:
        values.append(entry.offset)
    if not values:
        return b""
    return struct.pack(f"<HH{len(values)}Q", ZIP64_FIELD, 8 * len(values), *values)
