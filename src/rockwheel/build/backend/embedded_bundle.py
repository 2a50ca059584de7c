"""Puts a bundle of GPU code into a host object that was compiled around a placeholder.

The host pass of a kernel file only copies the bundle into a section of its object. With a placeholder in the
bundle's place, that pass is the same for every choice of targets, so a compiler cache needs to run it only once.

The compiler launcher imports this module, so it uses nothing but the standard library.
"""

import struct
import zlib
from typing import NamedTuple

PLACEHOLDER = b"The GPU code of this file goes here."

_X64_OBJECT = b"\x64\x86"
_BIG_OBJECT = b"\x00\x00\xff\xff"  # An object with more than 65,279 sections has a longer header.
_WORD = struct.Struct("<I")
_SECTION_HEADER_SIZE = 40
# These are offsets into a section's header.
_SIZE_FIELD, _DATA_POINTER, _RELOCATIONS_POINTER = 16, 20, 24
_STATIC_SYMBOL = 3
_CHECKSUM_FIELD = 8


class _Layout(NamedTuple):
    """Says where a COFF object keeps its tables."""

    section_headers: range
    symbol_table_pointer: int
    """This is the offset of the field that points to the symbols. Their count follows it."""
    symbol: struct.Struct
    """This reads a symbol's section number, its storage class and the count of its auxiliary records."""


def is_coff_object(content: bytes) -> bool:
    """Return whether a compiler's output is an x64 COFF object, and not LLVM bitcode, for instance."""
    return content.startswith((_X64_OBJECT, _BIG_OBJECT))


def embed_bundle(host_object: bytes, bundle: bytes) -> bytes:
    """Return the object that the host pass would have made from this bundle in place of `PLACEHOLDER`."""
    layout = _read_layout(host_object)
    for number, header in enumerate(layout.section_headers, start=1):
        start = _read_word(host_object, header + _DATA_POINTER)
        size = _read_word(host_object, header + _SIZE_FIELD)
        if start and size and host_object.startswith(PLACEHOLDER, start):
            section = bundle + host_object[start + len(PLACEHOLDER) : start + size]
            result = bytearray(host_object[:start] + section + host_object[start + size :])
            _WORD.pack_into(result, header + _SIZE_FIELD, len(section))
            _move_pointers(result, layout, start, len(section) - size)
            _update_section_symbol(result, layout, number, section)
            return bytes(result)
    return host_object  # clang embeds no bundle if the file has neither a kernel nor a device variable.


def _read_layout(content: bytes) -> _Layout:
    if content.startswith(_BIG_OBJECT):
        first_header, count = 56, _read_word(content, 44)
        symbol_table_pointer, symbol = 48, struct.Struct("<12xI2xBB")
    else:
        first_header, count = 20, int.from_bytes(content[2:4], "little")
        symbol_table_pointer, symbol = 8, struct.Struct("<12xH2xBB")
    headers = range(first_header, first_header + count * _SECTION_HEADER_SIZE, _SECTION_HEADER_SIZE)
    return _Layout(headers, symbol_table_pointer, symbol)


def _move_pointers(content: bytearray, layout: _Layout, section_start: int, growth: int) -> None:
    """Correct the pointers to everything that lies behind a section which has grown."""
    fields = [layout.symbol_table_pointer]
    for header in layout.section_headers:
        fields += [header + _DATA_POINTER, header + _RELOCATIONS_POINTER]
    for field in fields:
        pointer = _read_word(content, field)
        if pointer > section_start:
            _WORD.pack_into(content, field, pointer + growth)


def _update_section_symbol(content: bytearray, layout: _Layout, number: int, section: bytes) -> None:
    """Correct the length and the checksum that the symbol table gives for the section of this number."""
    offset = _read_word(content, layout.symbol_table_pointer)
    while True:
        section_number, storage_class, auxiliary_count = layout.symbol.unpack_from(content, offset)
        offset += layout.symbol.size
        if section_number == number and storage_class == _STATIC_SYMBOL and auxiliary_count:
            break
        offset += auxiliary_count * layout.symbol.size
    # COFF's checksum is a CRC-32 that inverts neither its start value nor its result.
    checksum = zlib.crc32(section, 0xFFFFFFFF) ^ 0xFFFFFFFF
    _WORD.pack_into(content, offset, len(section))
    _WORD.pack_into(content, offset + _CHECKSUM_FIELD, checksum)


def _read_word(content: bytes | bytearray, offset: int) -> int:
    return int.from_bytes(content[offset : offset + _WORD.size], "little")
