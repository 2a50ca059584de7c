"""Writes a copy of a 64-bit PE file with one section emptied and one appended.

Every address stays as it was, so no code or pointer has to change. Only offsets in the file move.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import PE_HEADER_POINTER, SECTION_ROW, Image, Section, Table
from rockwheel.formats.span import Span

# These are the offsets of fields in the COFF header,
_NUMBER_OF_SECTIONS, _POINTER_TO_SYMBOL_TABLE, _SIZE_OF_OPTIONAL_HEADER, _COFF_SIZE = 2, 8, 16, 20
# in the optional header,
_SECTION_ALIGNMENT, _SIZE_OF_IMAGE, _DATA_DIRECTORIES = 32, 56, 112
# and in a row of the section table and of the debug directory.
_SIZE_OF_RAW_DATA = 16
_DEBUG_POINTER_TO_RAW_DATA, _DEBUG_ROW_SIZE = 24, 28

_READ_ONLY_DATA = 0x4000_0040
_PAGE_SIZE = 4096
_BLOCK_SIZE = 1 << 20


@dataclass(frozen=True)
class _Layout:
    """This says where the bytes of the old file go in the new one. All its numbers are offsets or sizes."""

    header_growth: int
    removed_start: int
    removed_size: int
    old_sections_end: int
    appended_start: int
    appended_size: int

    def new_offset(self, old_offset: int) -> int:
        """Return where a byte of the old file lies in the new one. Zero means "none", and stays zero."""
        if old_offset == 0:
            return 0
        if old_offset >= self.old_sections_end:
            return old_offset - self.old_sections_end + self.appended_start + self.appended_size
        if old_offset >= self.removed_start + self.removed_size:
            return old_offset + self.header_growth - self.removed_size
        return old_offset + self.header_growth


class Editor:
    """Copies one PE file with changes. `new_address` is where the appended section will be loaded."""

    def __init__(self, file: IO[bytes]) -> None:
        self.image = Image(file)
        if self.image.pointer_size != 8:
            raise FormatError("it is a 32-bit binary")
        self._file = Span.of(file)
        self._coff_header: int = self._file.unpack("<I", PE_HEADER_POINTER)[0] + len(b"PE\0\0")
        self._optional_header = self._coff_header + _COFF_SIZE
        (optional_size,) = self._file.unpack("<H", self._coff_header + _SIZE_OF_OPTIONAL_HEADER)
        self._section_table: int = self._optional_header + optional_size
        self._section_alignment, self._file_alignment, image_size, self._header_size = self._file.unpack(
            "<II16xII", self._optional_header + _SECTION_ALIGNMENT
        )
        if self._section_alignment < _PAGE_SIZE or not 0 < self._file_alignment <= self._section_alignment:
            raise FormatError("its sections are not aligned to pages")
        self.new_address = _round_up(image_size, self._section_alignment)

    def write(
        self, out: IO[bytes], emptied: Section, name: str, content: bytes, patches: Mapping[int, bytes]
    ) -> None:
        """Write the file without the bytes of `emptied`, and with a new section of this name and content.

        `patches` maps addresses to the bytes to put there. A signature is dropped, since it would not hold.
        """
        header = self._header_with_room()
        layout = self._plan(len(header), emptied, len(content))
        self._update_section_table(header, layout, emptied, name, len(content))
        self._update_header_fields(header, layout, len(content))

        out.write(header)
        self._copy(out, self._header_size, layout.removed_start)
        self._copy(out, layout.removed_start + layout.removed_size, layout.old_sections_end)
        out.write(bytes(layout.appended_start - out.tell()))
        out.write(content.ljust(layout.appended_size, b"\0"))
        self._copy(out, layout.old_sections_end, self._end_without_signature(layout))

        for address, patch in {**self._debug_directory_patches(layout), **patches}.items():
            section = self.image.section_at(address)
            old_place = section.stored.part(address - section.address, len(patch))
            out.seek(layout.new_offset(old_place.start))
            out.write(patch)

    def _header_with_room(self) -> bytearray:
        """Return a copy of the headers, made longer if the section table has no room for another row."""
        new_row = self._row_offset(len(self.image.sections))
        size = max(self._header_size, _round_up(new_row + SECTION_ROW.size, self._file_alignment))
        if size > min(section.address for section in self.image.sections):
            raise FormatError("its header has no room for another section")
        header = bytearray(self._file.read(0, self._header_size).ljust(size, b"\0"))
        if any(header[new_row : new_row + SECTION_ROW.size]):
            raise FormatError("its header has data where another section would be listed")
        return header

    def _plan(self, new_header_size: int, emptied: Section, content_size: int) -> _Layout:
        """Work out the layout of the new file. Every section must still start on the file's alignment."""
        ranges = self._stored_ranges()
        emptied_size, emptied_start = ranges[self.image.sections.index(emptied)]
        removed_size = emptied_size - emptied_size % self._file_alignment
        sections_end = max(start + size for size, start in ranges)
        growth = new_header_size - self._header_size
        return _Layout(
            header_growth=growth,
            removed_start=emptied_start,
            removed_size=removed_size,
            old_sections_end=sections_end,
            appended_start=_round_up(sections_end + growth - removed_size, self._file_alignment),
            appended_size=_round_up(content_size, self._file_alignment),
        )

    def _update_section_table(
        self, header: bytearray, layout: _Layout, emptied: Section, name: str, content_size: int
    ) -> None:
        """Give each section its new place in the file, and add the row of the appended section."""
        emptied_index = self.image.sections.index(emptied)
        for index, (size, start) in enumerate(self._stored_ranges()):
            new_range = (0, 0) if index == emptied_index else (size, layout.new_offset(start))
            struct.pack_into("<II", header, self._row_offset(index) + _SIZE_OF_RAW_DATA, *new_range)
        count = len(self.image.sections)
        row = (name.encode(), content_size, self.new_address, layout.appended_size, layout.appended_start)
        SECTION_ROW.pack_into(header, self._row_offset(count), *row, _READ_ONLY_DATA)
        struct.pack_into("<H", header, self._coff_header + _NUMBER_OF_SECTIONS, count + 1)

    def _update_header_fields(self, header: bytearray, layout: _Layout, content_size: int) -> None:
        """Set the new sizes and the offset of the symbol table, and clear the checksum and the signature."""
        symbol_table_field = self._coff_header + _POINTER_TO_SYMBOL_TABLE
        (symbol_table,) = self._file.unpack("<I", symbol_table_field)
        struct.pack_into("<I", header, symbol_table_field, layout.new_offset(symbol_table))
        image_size = _round_up(self.new_address + content_size, self._section_alignment)
        checksum = 0
        struct.pack_into(
            "<III", header, self._optional_header + _SIZE_OF_IMAGE, image_size, len(header), checksum
        )
        signature_offset, _ = self.image.table(Table.CERTIFICATES)
        if signature_offset:
            directory = self._optional_header + _DATA_DIRECTORIES + 8 * Table.CERTIFICATES
            struct.pack_into("<II", header, directory, 0, 0)

    def _end_without_signature(self, layout: _Layout) -> int:
        """Return the offset at which the old file ends, not counting a signature that comes last."""
        start, size = self.image.table(Table.CERTIFICATES)  # this table alone is given by its file offset
        comes_last = start >= layout.old_sections_end and start + size >= self._file.size
        return start if comes_last else self._file.size

    def _debug_directory_patches(self, layout: _Layout) -> dict[int, bytes]:
        """Return patches for the debug directory, whose rows hold offsets in the file."""
        start, size = self.image.table(Table.DEBUG)
        patches = {}
        for address in range(start + _DEBUG_POINTER_TO_RAW_DATA, start + size, _DEBUG_ROW_SIZE):
            (old_offset,) = self.image.unpack("<I", address)
            patches[address] = struct.pack("<I", layout.new_offset(old_offset))
        return patches

    def _stored_ranges(self) -> list[tuple[int, int]]:
        """Return the size and the offset of each section's bytes in the old file, with their padding."""
        rows = map(self._row_offset, range(len(self.image.sections)))
        return [self._file.unpack("<II", row + _SIZE_OF_RAW_DATA) for row in rows]

    def _row_offset(self, index: int) -> int:
        return self._section_table + SECTION_ROW.size * index

    def _copy(self, out: IO[bytes], start: int, end: int) -> None:
        for _, block in self._file.part(start, end - start).blocks(_BLOCK_SIZE):
            out.write(block)


def _round_up(value: int, alignment: int) -> int:
    return value + -value % alignment
