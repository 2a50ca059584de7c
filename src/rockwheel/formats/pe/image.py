"""Windows executables: headers, sections, imports and exports."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress, count, takewhile
from pathlib import Path
from typing import IO, Any

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.exports import Exports, Symbol
from rockwheel.formats.span import Span

NO_SIGNATURE = "it does not start with the MZ signature"
MAX_SYMBOLS = 500_000
_MAX_DLLS = 4096
_MAX_NAME_BYTES = 128 << 20
_NAME_BLOCK = 1 << 16
_EXECUTABLE = 0x2000_0000
_IS_IMAGE = 0x2
_MAX_SECTIONS = 256
_FIXED_FILE_INFO = b"\xbd\x04\xef\xfe\0\0\1\0"
_MACHINES = {0x8664: "x64", 0x14C: "x86", 0xAA64: "arm64", 0x1C4: "arm", 0x200: "ia64"}


class Table(IntEnum):
    EXPORTS = 0
    IMPORTS = 1
    RESOURCES = 2
    RELOCATIONS = 5
    DELAY_IMPORTS = 13
    CLR = 14


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    executable: bool
    stored: Span
    """The part that is in the file. The loader fills the rest with zeros."""


@dataclass(frozen=True)
class Import:
    dll: str
    symbols: tuple[Symbol, ...]
    delayed: bool = False


@dataclass(frozen=True)
class Linkage:
    """What a binary needs from the loader, and what it offers."""

    machine: str
    portable: bool
    """It holds no machine code (resources, or .NET for any CPU), so its machine type means nothing."""
    imports: tuple[Import, ...]
    exports: Exports
    linker: tuple[int, int]
    """For Microsoft's linker, the toolset's version. lld-link always writes 14.0."""
    version: tuple[int, ...] | None
    """The file version in its resources."""


class Image:
    """A PE file, addressed as the loader would map it."""

    def __init__(self, file: IO[bytes]) -> None:
        whole = Span.of(file)
        if whole.read_up_to(0, 2) != b"MZ":
            raise FormatError(NO_SIGNATURE)
        (start,) = whole.unpack("<I", 0x3C)
        signature, machine, section_count, optional_size, flags = whole.unpack("<4sHH12xHH", start)
        if signature != b"PE\0\0":
            raise FormatError("it has no PE signature")
        optional = whole.part(start + 24, optional_size)
        magic, major, minor, entry, alignment, image_size = optional.unpack("<HBB12xI12xI20xI", 0)
        if magic not in (0x10B, 0x20B):
            raise FormatError("its optional header is of no known kind")
        wide = magic == 0x20B
        self.machine = _MACHINES.get(machine, f"machine-{machine:#x}")
        self.linker = (major, minor)
        self.pointer_size = 8 if wide else 4
        self.base: int = (optional.unpack("<Q", 24) if wide else optional.unpack("<I", 28))[0]
        tables = 112 if wide else 96
        table_count = min(16, *optional.unpack("<I", tables - 4))
        self._tables = [optional.unpack("<II", tables + 8 * index) for index in range(table_count)]
        if section_count > _MAX_SECTIONS:
            raise FormatError(f"it has more than the limit of {_MAX_SECTIONS} sections")
        headers = whole.read(start + 24 + optional_size, 40 * section_count)
        self.sections = tuple(_section(whole, *row) for row in struct.iter_unpack("<8sIIII12xI", headers))
        if sum(section.stored.size for section in self.sections) > whole.size:
            raise FormatError("its sections overlap")
        if not flags & _IS_IMAGE:
            raise FormatError("its header does not mark it as executable, as after a failed link")
        mapped = image_size + -image_size % max(alignment, 1)
        if entry >= mapped or any(section.address + section.size > mapped for section in self.sections):
            raise FormatError(f"its SizeOfImage, {image_size:#x}, leaves out a section or its entry point")
        self._name_budget = min(_MAX_NAME_BYTES, 16 * whole.size)
        self._name_block = (0, b"")

    def table(self, table: Table) -> tuple[int, int]:
        """Address and size; zeros where the file has no such table."""
        address, size = self._tables[table] if table < len(self._tables) else (0, 0)
        return (address, size) if address else (0, 0)

    def section_at(self, address: int) -> Section:
        for section in self.sections:
            if section.address <= address < section.address + section.size:
                return section
        raise FormatError(f"the address {address:#x} lies in no section")

    def read_up_to(self, address: int, size: int) -> bytes:
        section = self.section_at(address)
        offset = address - section.address
        size = min(size, section.size - offset)
        stored = section.stored.read_up_to(offset, size) if offset < section.stored.size else b""
        return stored.ljust(size, b"\0")

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        size = struct.calcsize(layout)
        raw = self.read_up_to(address, size) if size else b""
        if len(raw) < size:
            raise FormatError("a table runs past the end of its section")
        return struct.unpack(layout, raw)

    def name(self, address: int) -> str:
        return self.names([address])[0]

    def names(self, addresses: Iterable[int]) -> list[str]:
        # Names lie side by side, so one block serves hundreds of them.
        (start, block), names, budget = self._name_block, [], self._name_budget
        for address in addresses:
            offset = address - start
            if offset < 0 or (end := block.find(b"\0", offset)) < 0:
                start, block = self._name_block = address, self.read_up_to(address, _NAME_BLOCK)
                offset, end = 0, block.find(b"\0")
                if end < 0:
                    raise FormatError("a name has no end")
            if (budget := budget - (end - offset)) < 0:
                raise FormatError("its names are longer than any linker writes")
            names.append(block[offset:end].decode("utf-8", "backslashreplace"))
        self._name_budget = budget
        return names


def machine_of(path: Path) -> str:
    """`x64`, `x86`, `arm64` and so on, from the headers alone."""
    with path.open("rb") as file:
        return Image(file).machine


def read_linkage(image: Image) -> Linkage:
    imports = []
    room = MAX_SYMBOLS
    for name, thunks, bias, delayed in _import_descriptors(image):
        symbols = _imported_symbols(image, thunks, bias, room)
        room -= len(symbols)
        imports.append(Import(image.name(name), symbols, delayed))
        if len(imports) > _MAX_DLLS:
            raise FormatError(f"it imports more than {_MAX_DLLS:,} DLLs")
    exports, forwarders = _exports(image)
    has_code = bool(imports or exports) or any(section.executable for section in image.sections)
    portable = not has_code or _runs_on_any_cpu(image)
    packed = Exports.of(exports, forwarders)
    return Linkage(image.machine, portable, tuple(imports), packed, image.linker, _version(image))


def forwarded_to(forwarder: str) -> tuple[str, Symbol]:
    """`("other.dll", 7)` for `other.#7`."""
    module, _, symbol = forwarder.rpartition(".")
    is_ordinal = symbol.startswith("#") and symbol[1:].isdecimal() and len(symbol) <= 6
    return module if "." in module else f"{module}.dll", int(symbol[1:]) if is_ordinal else symbol


def _section(whole: Span, name: bytes, size: int, address: int, stored: int, at: int, flags: int) -> Section:
    size = size or stored
    content = whole.part(at, stored).part(0, min(stored, size)) if at and stored else whole.part(0, 0)
    return Section(name.rstrip(b"\0").decode("latin-1"), address, size, bool(flags & _EXECUTABLE), content)


def _import_descriptors(image: Image) -> Iterator[tuple[int, int, int, bool]]:
    """Of each DLL: its name's address, its symbols' address, their bias, and whether it is delay-loaded."""
    if start := image.table(Table.IMPORTS)[0]:
        for address in count(start, 20):
            lookup, name, slots = image.unpack("<I8xII", address)
            if not name or not slots:
                break
            yield name, lookup or slots, 0, False
    if start := image.table(Table.DELAY_IMPORTS)[0]:
        for address in count(start, 32):
            attributes, name, lookup = image.unpack("<II8xI", address)
            if not name:
                break
            # Linkers before Visual C++ 7 wrote absolute addresses here.
            bias = 0 if attributes & 1 else image.base
            yield name - bias, lookup - bias, bias, True


def _imported_symbols(image: Image, start: int, bias: int, room: int) -> tuple[Symbol, ...]:
    size, entries = image.pointer_size, list[int]()
    while len(entries) <= room:
        raw = image.read_up_to(start + len(entries) * size, 256 * size)
        row = struct.unpack_from(f"<{len(raw) // size}{'Q' if size == 8 else 'I'}", raw)
        entries += takewhile(bool, row)
        if 0 in row:
            by_ordinal = 1 << (8 * size - 1)
            names = iter(image.names(entry - bias + 2 for entry in entries if entry < by_ordinal))
            return tuple(next(names) if entry < by_ordinal else entry & 0xFFFF for entry in entries)
        if not row:
            raise FormatError("a table runs past the end of its section")
    raise FormatError(f"it imports more than {MAX_SYMBOLS:,} symbols")


def _exports(image: Image) -> tuple[list[Symbol], dict[Symbol, str]]:
    """All of them, and those that are forwarded."""
    start, size = image.table(Table.EXPORTS)
    if not start:
        return [], {}
    first, function_count, name_count, functions, names, indexes = image.unpack("<16x6I", start)
    if max(function_count, name_count) > MAX_SYMBOLS:
        raise FormatError(f"it claims more than {MAX_SYMBOLS:,} exports")
    addresses = image.unpack(f"<{function_count}I", functions)
    named = zip(image.unpack(f"<{name_count}I", names), image.unpack(f"<{name_count}H", indexes), strict=True)
    by_name = {name: addresses[index] for name, index in named if index < function_count}
    in_order = sorted(by_name)
    symbols: list[Symbol] = [*range(first, first + function_count), *image.names(in_order)]
    targets = [*addresses, *map(by_name.__getitem__, in_order)]
    end, pairs = start + size, zip(symbols, targets, strict=True)
    return list(compress(symbols, targets)), {it: image.name(at) for it, at in pairs if start <= at < end}


def _version(image: Image) -> tuple[int, ...] | None:
    address, size = image.table(Table.RESOURCES)
    resources = image.read_up_to(address, min(size, _NAME_BLOCK)) if address else b""
    numbers = resources.partition(_FIXED_FILE_INFO)[2][:8]
    if len(numbers) < 8:
        return None
    minor, major, revision, build = struct.unpack("<4H", numbers)
    return major, minor, build, revision


def _runs_on_any_cpu(image: Image) -> bool:
    address, _ = image.table(Table.CLR)
    if not address or image.machine != "x86":
        return False
    only_il, needs_32_bits, prefers_32_bits = 0x1, 0x2, 0x2_0000
    (flags,) = image.unpack("<16xI", address)
    return bool(flags & only_il and (not flags & needs_32_bits or flags & prefers_32_bits))
