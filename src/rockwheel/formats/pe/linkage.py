"""Reads what a Windows binary needs from the loader and what it offers: its imports and its exports."""

import struct
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, takewhile
from typing import NamedTuple

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image, Table

Symbol = str | int
"""A symbol is imported or exported by its name, or by a number that is called its ordinal."""

MAX_SYMBOLS = 500_000
_MAX_DLLS = 4096
_IMPORT_ROW_SIZE = 20
_DELAY_IMPORT_ROW_SIZE = 32
_LOOKUP_ENTRIES_PER_READ = 256
_MAX_RESOURCE_BYTES = 1 << 16
_VERSION_SIGNATURE = b"\xbd\x04\xef\xfe\0\0\1\0"  # how VS_FIXEDFILEINFO starts


@dataclass(frozen=True)
class Import:
    """This lists the symbols that a binary takes from one DLL."""

    dll: str
    symbols: tuple[Symbol, ...]
    delayed: bool = False
    """A delay-loaded DLL is loaded at the first call into it, and not with the binary."""


@dataclass(frozen=True)
class Exports:
    """This collection holds every name and ordinal that a DLL exports."""

    joined_names: str
    """A zero ends each name. One string takes far less memory, and most DLLs' names are never asked for."""
    ordinals: tuple[int, ...]
    forwarders: Mapping[Symbol, str]
    """This maps each export that stands for another DLL's export to its `dll.symbol`."""

    def __contains__(self, symbol: object) -> bool:
        return symbol in _symbol_index(self)

    def __iter__(self) -> Iterator[Symbol]:
        return iter(_symbol_index(self))

    def __hash__(self) -> int:
        return hash(self.joined_names)


@lru_cache(maxsize=4)
def _symbol_index(exports: Exports) -> dict[Symbol, None]:
    """Return the symbols as an ordered set. Only the last few DLLs keep theirs."""
    return dict.fromkeys([*exports.ordinals, *exports.joined_names.split("\0")[:-1]])


@dataclass(frozen=True)
class Linkage:
    """This holds everything about a binary that decides whether Windows can load it."""

    machine: str
    portable: bool
    """A portable binary holds only resources, or .NET code for any CPU, so its machine type means nothing."""
    imports: tuple[Import, ...]
    exports: Exports
    linker: tuple[int, int]
    """Microsoft's linker writes the version of its toolset here. lld-link always writes 14.0."""
    version: tuple[int, ...] | None
    """This is the file version in the binary's resources."""
    dependent_load_flags: int
    """The linker's /DEPENDENTLOADFLAG sets these. If not 0, they replace the search path for its imports."""


class _ImportRow(NamedTuple):
    """This is one DLL's row in the table of imports or of delay-loaded imports."""

    name_address: int
    lookup_address: int
    slots_address: int
    """The loader writes the address of each symbol into this table, in the order of the lookup table."""
    bias: int
    """Subtracting this from an entry of the lookup table gives an address in the image."""
    delayed: bool


def read_linkage(image: Image) -> Linkage:
    """Read a binary's imports, its exports and the header fields that matter to the loader."""
    imports = _read_imports(image)
    exports = _read_exports(image)
    has_code = bool(imports or exports.ordinals) or any(section.executable for section in image.sections)
    return Linkage(
        machine=image.machine,
        portable=not has_code or _is_dotnet_for_any_cpu(image),
        imports=imports,
        exports=exports,
        linker=image.linker,
        version=_read_file_version(image),
        dependent_load_flags=_read_dependent_load_flags(image),
    )


def import_slots(image: Image, wanted: Container[str]) -> dict[int, str]:
    """Map the address of each slot through which the binary calls one of these imports to that import's name."""
    slots = {}
    for row in _import_rows(image):
        for index, symbol in enumerate(_imported_symbols(image, row, MAX_SYMBOLS)):
            if isinstance(symbol, str) and symbol in wanted:
                slots[row.slots_address + index * image.pointer_size] = symbol
    return slots


def forwarded_to(forwarder: str) -> tuple[str, Symbol]:
    """Return the DLL and the symbol that a forwarder names. `other.#7` gives `("other.dll", 7)`."""
    module, _, symbol = forwarder.rpartition(".")
    dll = module if "." in module else f"{module}.dll"
    if symbol.startswith("#") and symbol[1:].isdecimal() and len(symbol) <= len("#65535"):
        return dll, int(symbol[1:])
    return dll, symbol


def _read_imports(image: Image) -> tuple[Import, ...]:
    imports = []
    symbols_left = MAX_SYMBOLS
    for row in _import_rows(image):
        symbols = _imported_symbols(image, row, symbols_left)
        symbols_left -= len(symbols)
        imports.append(Import(image.name(row.name_address), symbols, row.delayed))
        if len(imports) > _MAX_DLLS:
            raise FormatError(f"it imports more than {_MAX_DLLS:,} DLLs")
    return tuple(imports)


def _import_rows(image: Image) -> Iterator[_ImportRow]:
    """Yield the rows of both import tables. An empty row ends each table."""
    start, _ = image.table(Table.IMPORTS)
    if start:
        for address in count(start, _IMPORT_ROW_SIZE):
            lookup, name, address_table = image.unpack("<I8xII", address)
            if not name or not address_table:
                break
            yield _ImportRow(name, lookup or address_table, address_table, bias=0, delayed=False)
    start, _ = image.table(Table.DELAY_IMPORTS)
    if start:
        for address in count(start, _DELAY_IMPORT_ROW_SIZE):
            attributes, name, address_table, lookup = image.unpack("<II4xII", address)
            if not name:
                break
            # Linkers before Visual C++ 7 left this bit clear and wrote absolute addresses.
            bias = 0 if attributes & 1 else image.base
            yield _ImportRow(name - bias, lookup - bias, address_table - bias, bias, delayed=True)


def _imported_symbols(image: Image, row: _ImportRow, limit: int) -> tuple[Symbol, ...]:
    """Decode a DLL's lookup table. An entry is an ordinal if its top bit is set, and otherwise leads to a name."""
    entries = _lookup_entries(image, row.lookup_address, limit)
    ordinal_bit = 1 << (8 * image.pointer_size - 1)
    hint_size = 2  # each name follows a 16-bit hint
    names = iter(image.names(entry - row.bias + hint_size for entry in entries if not entry & ordinal_bit))
    return tuple(entry & 0xFFFF if entry & ordinal_bit else next(names) for entry in entries)


def _lookup_entries(image: Image, address: int, limit: int) -> list[int]:
    """Read pointer-sized entries up to the zero that ends them."""
    size = image.pointer_size
    entry_format = "Q" if size == 8 else "I"
    entries: list[int] = []
    while len(entries) <= limit:
        raw = image.read_up_to(address + len(entries) * size, _LOOKUP_ENTRIES_PER_READ * size)
        batch = struct.unpack_from(f"<{len(raw) // size}{entry_format}", raw)
        if not batch:
            raise FormatError("a table runs past the end of its section")
        entries += takewhile(bool, batch)
        if 0 in batch:
            return entries
    raise FormatError(f"it imports more than {MAX_SYMBOLS:,} symbols")


def _read_exports(image: Image) -> Exports:
    """Read the export table: an array of addresses by ordinal, and names that each point into that array."""
    start, size = image.table(Table.EXPORTS)
    if not start:
        return Exports("", (), {})
    first_ordinal, address_count, name_count, address_table, name_table, index_table = image.unpack(
        "<16x6I", start
    )
    if max(address_count, name_count) > MAX_SYMBOLS:
        raise FormatError(f"it claims more than {MAX_SYMBOLS:,} exports")
    addresses = image.unpack(f"<{address_count}I", address_table)
    name_addresses = image.unpack(f"<{name_count}I", name_table)
    indexes = image.unpack(f"<{name_count}H", index_table)

    # An address of zero marks an unused ordinal.
    ordinals = tuple(first_ordinal + index for index, address in enumerate(addresses) if address)
    index_by_name_address = {
        name_address: index
        for name_address, index in zip(name_addresses, indexes, strict=True)
        if index < address_count and addresses[index]
    }
    in_file_order = sorted(index_by_name_address)  # reading the names in this order is much faster
    names = image.names(in_file_order)

    # An address inside the export table leads to the text of a forwarder, and not to code.
    end = start + size
    targets = {
        index: image.name(address) for index, address in enumerate(addresses) if start <= address < end
    }
    forwarders: dict[Symbol, str] = {first_ordinal + index: target for index, target in targets.items()}
    if targets:
        for name, name_address in zip(names, in_file_order, strict=True):
            if index_by_name_address[name_address] in targets:
                forwarders[name] = targets[index_by_name_address[name_address]]
    return Exports("\0".join([*names, ""]), ordinals, forwarders)


def _read_file_version(image: Image) -> tuple[int, ...] | None:
    """Return the four numbers of the file version, found by their signature among the resources."""
    address, size = image.table(Table.RESOURCES)
    if not address:
        return None
    resources = image.read_up_to(address, min(size, _MAX_RESOURCE_BYTES))
    numbers = resources.partition(_VERSION_SIGNATURE)[2][:8]
    if len(numbers) < 8:
        return None
    minor, major, revision, build = struct.unpack("<4H", numbers)
    return major, minor, build, revision


def _read_dependent_load_flags(image: Image) -> int:
    """Return DependentLoadFlags from the load configuration, or 0 if that is absent or too short to have it."""
    address, _ = image.table(Table.LOAD_CONFIG)
    if not address:
        return 0
    offset = 0x4E if image.pointer_size == 8 else 0x36
    (stated_size,) = image.unpack("<I", address)
    config = image.read_up_to(address, min(stated_size, offset + 2))
    return int.from_bytes(config[offset:], "little")


def _is_dotnet_for_any_cpu(image: Image) -> bool:
    """Return whether this is a .NET assembly that runs on every machine, though its header says x86."""
    address, _ = image.table(Table.CLR)
    if not address or image.machine != "x86":
        return False
    only_il, needs_32_bits, prefers_32_bits = 0x1, 0x2, 0x2_0000
    (flags,) = image.unpack("<16xI", address)
    return bool(flags & only_il and (not flags & needs_32_bits or flags & prefers_32_bits))
