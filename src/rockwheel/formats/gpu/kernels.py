"""Reads the kernels of an AMD GPU code object: their names, and what each one spills or keeps in scratch memory.

LLVM's AMDGPUUsage describes both sources. The symbols are far quicker to read than the metadata.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgpack  # type: ignore[import-untyped]

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import Span

_SECTION_TABLE = "<40xQ12xH"  # This picks the table's offset and its number of rows out of the ELF header.
_SECTION_ROW = struct.Struct("<4xI16xQQI20x")
_SHT_NOTE, _SHT_DYNSYM = 7, 11
_DESCRIPTOR_SUFFIX = b".kd\0"
# A note starts with the size of its owner's name, the size of its content, and its type.
_NOTE_HEADER = struct.Struct("<III")
_NT_AMDGPU_METADATA = 32
_MAX_TABLE_BYTES = 128 << 20


@dataclass(frozen=True)
class Usage:
    """This says how much of a kernel's data did not fit into the registers, for each thread."""

    vgpr_spills: int
    """The kernel stores a vector register to make room at this many places."""
    sgpr_spills: int
    """It does so with a scalar register at this many places."""
    scratch_bytes: int
    """Scratch memory holds the spilled vector registers, the stack, and arrays that are indexed at run time."""


class _Section(NamedTuple):
    kind: int
    offset: int
    size: int
    link: int
    """For a table of symbols, this is the number of the section with their names."""


def kernel_names(code: Span) -> list[str]:
    """Return the kernels that the loader can find. Each has a symbol `<name>.kd` for its descriptor."""
    sections = _sections(code)
    symbols = next((section for section in sections if section.kind == _SHT_DYNSYM), None)
    if symbols is None:
        return []
    if symbols.link >= len(sections) or sections[symbols.link].size > _MAX_TABLE_BYTES:
        raise FormatError("the symbol table of a code object is damaged")
    # lld, which links all AMD GPU code, writes each name out in full. So the table of names is enough.
    table = sections[symbols.link]
    *texts_before_a_suffix, _ = code.read(table.offset, table.size).split(_DESCRIPTOR_SUFFIX)
    return [text.rpartition(b"\0")[2].decode("utf-8", "backslashreplace") for text in texts_before_a_suffix]


def kernel_usages(code: Span) -> Iterator[tuple[str, Usage]]:
    """Yield the name and the usage of each kernel. A link in several parts leaves one note for each part."""
    for section in _sections(code):
        if section.kind == _SHT_NOTE:
            for note in _metadata_notes(code.part(section.offset, section.size)):
                try:
                    yield from _parse_metadata(note)
                except (ValueError, LookupError, TypeError, msgpack.UnpackException) as error:
                    raise FormatError("the metadata of a code object is damaged") from error


def _sections(code: Span) -> list[_Section]:
    offset, count = code.unpack(_SECTION_TABLE, 0)
    return list(map(_Section._make, _SECTION_ROW.iter_unpack(code.read(offset, count * _SECTION_ROW.size))))


def _metadata_notes(notes: Span) -> Iterator[Span]:
    """Yield the content of each note with metadata. A note's name and content are padded to four bytes."""
    offset = 0
    while offset < notes.size:
        name_size, size, kind = notes.unpack(_NOTE_HEADER.format, offset)
        offset += _NOTE_HEADER.size + name_size + -name_size % 4
        if kind == _NT_AMDGPU_METADATA:
            yield notes.part(offset, size)
        offset += size + -size % 4


def _parse_metadata(note: Span) -> Iterator[tuple[str, Usage]]:
    """Unpack one kernel at a time, since the descriptions of all their arguments would take much memory."""
    unpacker = msgpack.Unpacker(max_buffer_size=_MAX_TABLE_BYTES, unicode_errors="backslashreplace")
    unpacker.feed(note.read_up_to(0, _MAX_TABLE_BYTES))  # A longer note ends early, and so counts as damaged.
    for _ in range(unpacker.read_map_header()):
        if unpacker.unpack() != "amdhsa.kernels":
            unpacker.skip()
            continue
        for _ in range(unpacker.read_array_header()):
            fields = {
                ".vgpr_spill_count": 0,
                ".sgpr_spill_count": 0,
            } | unpacker.unpack()  # They are optional.
            match fields:
                case {
                    ".name": str(name),
                    ".vgpr_spill_count": int(vgpr_spills),
                    ".sgpr_spill_count": int(sgpr_spills),
                    ".private_segment_fixed_size": int(scratch_bytes),
                }:
                    yield name, Usage(vgpr_spills, sgpr_spills, scratch_bytes)
                case _:
                    raise ValueError("a kernel lacks its name or its size of scratch memory")
