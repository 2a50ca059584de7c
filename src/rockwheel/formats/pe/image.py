"""Reads the headers and sections of a Windows executable or DLL.

An "address" here is relative to the start of the loaded image. Microsoft's documentation calls it an RVA.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import IO, Any

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import Span

NO_SIGNATURE = "it does not start with the MZ signature"
PE_HEADER_POINTER = 0x3C
"""The DOS header holds the offset of the PE header here."""
SECTION_ROW = struct.Struct("<8s4I12xI")
"""A row of the section table holds the name, size, address, stored size, file offset and flags."""

_PE32, _PE32_PLUS = 0x10B, 0x20B
_IMAGE_FILE_EXECUTABLE_IMAGE = 0x2
_IMAGE_SCN_MEM_EXECUTE = 0x2000_0000
_MACHINES = {0x8664: "x64", 0x14C: "x86", 0xAA64: "arm64", 0x1C4: "arm", 0x200: "ia64"}
_MAX_TABLES = 16
_MAX_SECTIONS = 256
_MAX_NAME_BYTES = 128 << 20
_NAME_BLOCK_SIZE = 1 << 16


class Table(IntEnum):
    """These are the numbers of the data directories in the optional header."""

    EXPORTS = 0
    IMPORTS = 1
    RESOURCES = 2
    EXCEPTIONS = 3
    CERTIFICATES = 4
    RELOCATIONS = 5
    DEBUG = 6
    LOAD_CONFIG = 10
    DELAY_IMPORTS = 13
    CLR = 14


@dataclass(frozen=True)
class Section:
    """A section is a named range of the loaded image."""

    name: str
    address: int
    size: int
    executable: bool
    stored: Span
    """This is the part that is in the file. The loader fills the rest with zeros."""


class Image:
    """Reads a PE file by address, as the loader would map it. A file that Windows would refuse is a FormatError."""

    def __init__(self, file: IO[bytes]) -> None:
        whole = Span.of(file)
        if whole.read_up_to(0, 2) != b"MZ":
            raise FormatError(NO_SIGNATURE)
        (pe_header,) = whole.unpack("<I", PE_HEADER_POINTER)
        signature, machine, section_count, optional_size, flags = whole.unpack("<4sHH12xHH", pe_header)
        if signature != b"PE\0\0":
            raise FormatError("it has no PE signature")
        self.machine = _MACHINES.get(machine, f"machine-{machine:#x}")

        optional = whole.part(pe_header + 24, optional_size)
        magic, linker_major, linker_minor = optional.unpack("<HBB", 0)
        if magic not in (_PE32, _PE32_PLUS):
            raise FormatError("its optional header is of no known kind")
        self.linker = (linker_major, linker_minor)
        self.pointer_size = 8 if magic == _PE32_PLUS else 4
        self.base: int = optional.unpack("<24xQ" if magic == _PE32_PLUS else "<28xI", 0)[0]
        self._tables = _read_tables(optional.part(108 if magic == _PE32_PLUS else 92))

        self.sections = _read_sections(whole, optional.start + optional.size, section_count)
        if not flags & _IMAGE_FILE_EXECUTABLE_IMAGE:
            raise FormatError("its header does not mark it as executable, as after a failed link")
        _check_image_size(optional, self.sections)

        # Names may overlap, so a small file could otherwise yield gigabytes of them.
        self._name_bytes_left = min(_MAX_NAME_BYTES, 16 * whole.size)
        self._name_block_address = 0
        self._name_block = b""

    def table(self, table: Table) -> tuple[int, int]:
        """Return the address and the size of a data directory, or two zeros if the file lacks it."""
        address, size = self._tables[table] if table < len(self._tables) else (0, 0)
        return (address, size) if address else (0, 0)

    def section_at(self, address: int) -> Section:
        for section in self.sections:
            if section.address <= address < section.address + section.size:
                return section
        raise FormatError(f"the address {address:#x} lies in no section")

    def read_up_to(self, address: int, size: int) -> bytes:
        """Read this many bytes, or fewer if the section ends first."""
        section = self.section_at(address)
        offset = address - section.address
        size = min(size, section.size - offset)
        stored = section.stored.read_up_to(offset, size) if offset < section.stored.size else b""
        return stored.ljust(size, b"\0")

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        """Read the fields of a `struct` layout."""
        size = struct.calcsize(layout)
        raw = self.read_up_to(address, size) if size else b""
        if len(raw) < size:
            raise FormatError("a table runs past the end of its section")
        return struct.unpack(layout, raw)

    def name(self, address: int) -> str:
        """Read a string that ends in a zero byte."""
        return self.names([address])[0]

    def names(self, addresses: Iterable[int]) -> list[str]:
        """Read many strings that end in a zero byte. They lie side by side, so one read serves hundreds."""
        names = []
        for address in addresses:
            start = address - self._name_block_address
            end = self._name_block.find(b"\0", start) if start >= 0 else -1
            if end < 0:
                self._name_block = self.read_up_to(address, _NAME_BLOCK_SIZE)
                self._name_block_address = address
                start, end = 0, self._name_block.find(b"\0")
            if end < 0:
                raise FormatError("a name has no end")
            self._name_bytes_left -= end - start
            if self._name_bytes_left < 0:
                raise FormatError("its names are longer than any linker writes")
            names.append(self._name_block[start:end].decode("utf-8", "backslashreplace"))
        return names


def machine_of(path: Path) -> str:
    """Return the machine that a binary is built for, such as `x64`, `x86` or `arm64`."""
    with path.open("rb") as file:
        return Image(file).machine


def _read_tables(directories: Span) -> list[tuple[int, int]]:
    """Read the count of the data directories, and then the address and the size of each."""
    (count,) = directories.unpack("<I", 0)
    return [directories.unpack("<II", 4 + 8 * index) for index in range(min(count, _MAX_TABLES))]


def _read_sections(whole: Span, table_offset: int, count: int) -> tuple[Section, ...]:
    """Read the section table. Raise FormatError if the sections do not fit in the file."""
    if count > _MAX_SECTIONS:
        raise FormatError(f"it has more than the limit of {_MAX_SECTIONS} sections")
    rows = SECTION_ROW.iter_unpack(whole.read(table_offset, SECTION_ROW.size * count))
    sections = []
    for raw_name, virtual_size, address, stored_size, file_offset, flags in rows:
        size = virtual_size or stored_size
        stored = whole.part(0, 0)
        if file_offset and stored_size:
            # The padding must be in the file too, though it is no part of the section.
            stored = whole.part(file_offset, stored_size).part(0, min(stored_size, size))
        name = raw_name.rstrip(b"\0").decode("latin-1")
        sections.append(Section(name, address, size, bool(flags & _IMAGE_SCN_MEM_EXECUTE), stored))
    if sum(section.stored.size for section in sections) > whole.size:
        raise FormatError("its sections overlap")
    return tuple(sections)


def _check_image_size(optional: Span, sections: Iterable[Section]) -> None:
    """Raise FormatError unless the size that the header states covers the entry point and every section."""
    entry_point, alignment, image_size = optional.unpack("<16xI12xI20xI", 0)
    mapped_size = image_size + -image_size % max(alignment, 1)
    if entry_point >= mapped_size or any(part.address + part.size > mapped_size for part in sections):
        raise FormatError(f"its SizeOfImage, {image_size:#x}, leaves out a section or its entry point")
