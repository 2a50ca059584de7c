"""Writes a ZIP archive from data that is already deflated, which zipfile cannot do."""

import io
import struct
import time
from collections.abc import Iterable
from typing import BinaryIO

ZIP64_LIMIT = 0xFFFFFFFF
EARLIEST, _LATEST = 315532800, 4354819198  # ZIP dates run from 1980 to 2107

_SEE_ZIP64 = 0xFFFFFFFF
_UTF8, _UNIX = 0x800, 3 << 8


def _zip64_field(values: list[int]) -> bytes:
    return struct.pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values) if values else b""


class ZipWriter:
    def __init__(self, file: BinaryIO, epoch: int, method: int) -> None:
        self._file, self._method = file, method
        self._directory: list[bytes] = []
        year, month, day, hour, minute, second = time.gmtime(min(max(epoch, EARLIEST), _LATEST))[:6]
        self._stamp = (hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day)

    def add(self, name: str, size: int, crc: int, data: Iterable[bytes] | None) -> None:
        """Without `data`, this very member already lies here, uncompressed."""
        encoded, offset = name.encode(), self._file.tell()
        # Deflate can grow its input a little, and the header's size is fixed before the data is written.
        large = size + size // 100 >= ZIP64_LIMIT
        far = offset >= ZIP64_LIMIT
        version = 45 if large or far else 20

        def fields(packed: int, extra: bytes) -> bytes:
            sizes = (_SEE_ZIP64, _SEE_ZIP64) if large else (packed, size)
            return struct.pack(
                "<5H3I2H", version, _UTF8, self._method, *self._stamp, crc, *sizes, len(encoded), len(extra)
            )

        def local_header(packed: int) -> bytes:
            # The offset belongs in the directory alone; uv refuses it here (pypa/wheel#692).
            extra = _zip64_field([size, packed] * large)
            return b"PK\3\4" + fields(packed, extra) + encoded + extra

        if data is None:
            packed = size
            self._file.seek(len(local_header(size)) + size, io.SEEK_CUR)
        else:
            pieces = iter(data)
            first = next(pieces, b"")
            self._file.write(local_header(len(first)) + first)
            packed = len(first) + sum(map(self._file.write, pieces))
            if packed != len(first):
                self._file.seek(offset)
                self._file.write(local_header(packed))
                self._file.seek(packed, io.SEEK_CUR)

        extra = _zip64_field([size, packed] * large + [offset] * far)
        mode = 0o100755 if name.partition("/")[0].endswith(".data") and "/scripts/" in name else 0o100644
        self._directory.append(
            struct.pack("<4sH", b"PK\1\2", _UNIX | version)
            + fields(packed, extra)
            + struct.pack("<3H2I", 0, 0, 0, mode << 16, _SEE_ZIP64 if far else offset)
            + encoded
            + extra
        )

    def finish(self) -> None:
        start, count = self._file.tell(), len(self._directory)
        size = self._file.write(b"".join(self._directory))
        if count >= 0xFFFF or max(start, size) >= ZIP64_LIMIT:
            self._file.write(
                struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, _UNIX | 45, 45, 0, 0, count, count, size, start)
                + struct.pack("<4sIQI", b"PK\6\7", 0, start + size, 1)
            )
            count, size, start = 0xFFFF, _SEE_ZIP64, _SEE_ZIP64
        self._file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, size, start, 0))
