"""Writes a PE file with one section emptied and one appended. Every address stays as it was."""

import struct
from collections.abc import Mapping
from typing import IO

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image, Section
from rockwheel.formats.span import Span

_ROW = struct.Struct("<8s4I12xI")
_READ_ONLY_DATA = 0x4000_0040
_CERTIFICATES, _DEBUG = 4, 6
_DEBUG_ROW, _DEBUG_OFFSET = 28, 24
_BLOCK = 1 << 20


def _aligned(value: int, step: int) -> int:
    return value + -value % step


class Editor:
    def __init__(self, file: IO[bytes]) -> None:
        self.image, self._whole = Image(file), Span.of(file)
        if self.image.pointer_size != 8:
            raise FormatError("it is a 32-bit binary")
        self._coff: int = self._whole.unpack("<I", 0x3C)[0] + 4
        self._optional = self._coff + 20
        self._rows: int = self._optional + self._whole.unpack("<H", self._coff + 16)[0]
        page, self._step, size, self._header_size = self._whole.unpack("<II16xII", self._optional + 32)
        if page < 4096 or not 0 < self._step <= page:
            raise FormatError("its sections are not aligned to pages")
        self._page = page
        self.new_address = _aligned(size, page)
        """Where the appended section will lie."""

    def write(
        self, out: IO[bytes], emptied: Section, name: str, content: bytes, patches: Mapping[int, bytes]
    ) -> None:
        """`patches` is by address. A signature is dropped, since it would no longer hold."""
        whole, count = self._whole, len(self.image.sections)
        header = self._header_with_room()
        growth: int = len(header) - self._header_size
        places = [self._rows + _ROW.size * number + 16 for number in range(count)]
        stored = [whole.unpack("<II", place) for place in places]
        cut_place = places[self.image.sections.index(emptied)]
        cut_size, cut_start = map(int, whole.unpack("<II", cut_place))
        cut_size -= cut_size % self._step
        end: int = max(start + size for size, start in stored)
        new_start: int = _aligned(end + growth - cut_size, self._step)
        padded = content.ljust(_aligned(len(content), self._step), b"\0")

        def moved(offset: int) -> int:
            if offset >= end:
                return offset - end + new_start + len(padded)
            return offset and offset + growth - cut_size * (offset >= cut_start + cut_size)

        for place, (size, start) in zip(places, stored, strict=True):
            struct.pack_into("<II", header, place, *((0, 0) if place == cut_place else (size, moved(start))))
        row = (name.encode(), len(content), self.new_address, len(padded), new_start, _READ_ONLY_DATA)
        _ROW.pack_into(header, self._rows + _ROW.size * count, *row)
        struct.pack_into("<H", header, self._coff + 2, count + 1)
        struct.pack_into("<I", header, self._coff + 8, moved(*whole.unpack("<I", self._coff + 8)))  # symbols
        image_size = _aligned(self.new_address + len(content), self._page)
        struct.pack_into("<III", header, self._optional + 56, image_size, len(header), 0)  # 0: no checksum
        signature, signature_size = self._table(_CERTIFICATES)
        if signature:
            struct.pack_into("<II", header, self._optional + 112 + 8 * _CERTIFICATES, 0, 0)
        file_end = signature if signature >= end and signature + signature_size >= whole.size else whole.size

        def copy(start: int, stop: int) -> None:
            out.writelines(block for _, block in whole.part(start, stop - start).blocks(_BLOCK))

        out.write(header)
        copy(self._header_size, cut_start)
        copy(cut_start + cut_size, end)
        out.write(bytes(new_start - out.tell()) + padded)
        copy(end, file_end)

        debug, debug_size = self._table(_DEBUG)
        offsets = range(debug + _DEBUG_OFFSET, debug + debug_size, _DEBUG_ROW)
        debug_rows = {at: struct.pack("<I", moved(*self.image.unpack("<I", at))) for at in offsets}
        for address, patch in {**debug_rows, **patches}.items():
            section = self.image.section_at(address)
            out.seek(moved(section.stored.part(address - section.address, len(patch)).start))
            out.write(patch)

    def _table(self, number: int) -> tuple[int, int]:
        (count,) = self._whole.unpack("<I", self._optional + 108)
        return self._whole.unpack("<II", self._optional + 112 + 8 * number) if number < count else (0, 0)

    def _header_with_room(self) -> bytearray:
        row = self._rows + _ROW.size * len(self.image.sections)
        size = max(self._header_size, _aligned(row + _ROW.size, self._step))
        if size > min(section.address for section in self.image.sections):
            raise FormatError("its header has no room for another section")
        header = bytearray(self._whole.read(0, self._header_size).ljust(size, b"\0"))
        if any(header[row : row + _ROW.size]):
            raise FormatError("its header has data where another section would be listed")
        return header
