"""Reads and rewrites the wrappers through which HIP finds a binary's GPU code.

Each source file registers one wrapper. In a fat binary it points at the file's offload bundle. A split points
every wrapper at one marker instead, which tells the loader where the kpack archives are.
"""

import posixpath
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import msgpack  # type: ignore[import-untyped]

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.edit import Editor
from rockwheel.formats.pe.image import Image, Section
from rockwheel.formats.pe.relocations import pointers

FAT_SECTION, MARKER_SECTION = ".hip_fat", ".kpackrf"
FAT_MAGIC, SPLIT_MAGIC = b"FPIH", b"HIPK"
ANY_TARGET = "@GFXARCH@"

WRAPPER_SECTION = ".hipFatB"
_WRAPPER = struct.Struct("<4sIQQ")  # This is the magic, the version, the pointer and the number.
_POINTER_OFFSET = 8
_MAX_WRAPPERS = 100_000  # There is one for each source file.
_MAX_MARKER_BYTES = 64 << 10  # This is the loader's own limit.


class Wrapper(NamedTuple):
    """One wrapper. Its addresses are relative to the image base, and only a split gives it a number."""

    address: int
    magic: bytes
    version: int
    points_at: int
    number: int


@dataclass(frozen=True)
class Marker:
    """Tells the loader of a split binary which archives to open, and under which name its code is filed."""

    kernel_name: str
    """Despite AMD's name for it, this is the binary's path below its package."""
    search_paths: tuple[str, ...]

    def key(self, number: int) -> str:
        """Return the key under which an archive files the code of the wrapper with this number."""
        return f"{self.kernel_name}#{number}"

    def archives(self, binary: str, target: str) -> list[str]:
        """Return the paths at which the loader looks for a target's archive, given the binary's own path."""
        paths = (path.replace("\\", "/").replace(ANY_TARGET, target, 1) for path in self.search_paths)
        return [posixpath.normpath(posixpath.join(posixpath.dirname(binary), path)) for path in paths]


def section_named(image: Image, name: str) -> Section | None:
    return next((section for section in image.sections if section.name == name), None)


def read_wrappers(image: Image) -> Iterator[Wrapper]:
    """Yield the binary's wrappers in the order in which they are stored."""
    section = section_named(image, WRAPPER_SECTION)
    if section is None:
        return
    if section.size > _MAX_WRAPPERS * _WRAPPER.size:
        raise FormatError(f"it has more than {_MAX_WRAPPERS:,} wrappers")
    offset = 0
    while offset < section.size:
        address = section.address + offset
        if not any(image.read_up_to(address, 8)):  # An incremental link pads between object files.
            offset += 8
            continue
        magic, version, pointer, number = image.unpack(_WRAPPER.format, address)
        yield Wrapper(address, magic, version, pointer - image.base, number)
        offset += _WRAPPER.size


def read_marker(image: Image, address: int) -> Marker:
    """Parse the marker at an address as the loader does, which ignores the bytes after it."""
    unpacker = msgpack.Unpacker(max_buffer_size=_MAX_MARKER_BYTES)
    unpacker.feed(image.read_up_to(address, _MAX_MARKER_BYTES))
    try:
        fields = unpacker.unpack()
    except (ValueError, msgpack.UnpackException):
        fields = None
    match fields:
        case {"kernel_name": str(name), "kpack_search_paths": [str(), *_] as paths}:
            return Marker(name, tuple(path for path in paths if isinstance(path, str)))
    raise FormatError("its marker is not a MessagePack map with a kernel_name and kpack_search_paths")


def bundle_offsets(image: Image, fat: Section) -> list[int]:
    """Return the offset in the fat section of each wrapper's bundle, in the order of the wrappers.

    Raise FormatError if anything else points into that section, since a split would leave it dangling.
    """
    fat_addresses = range(fat.address, fat.address + fat.size)
    wrappers = list(read_wrappers(image))
    if not wrappers:
        raise FormatError(f"it has no wrappers in {WRAPPER_SECTION}, so HIP would never find its GPU code")
    for number, wrapper in enumerate(wrappers):
        if (wrapper.magic, wrapper.version) != (FAT_MAGIC, 1) or wrapper.points_at not in fat_addresses:
            raise FormatError(f"its wrapper {number} does not lead to an offload bundle")
    wrapper_pointers = {wrapper.address + _POINTER_OFFSET for wrapper in wrappers}
    for address, value in pointers(image):
        if value - image.base in fat_addresses and address not in wrapper_pointers:
            raise FormatError(f"the pointer at {address:#x} leads into its GPU code, and is no wrapper")
    return [wrapper.points_at - fat.address for wrapper in wrappers]


def write_split_binary(file: IO[bytes], out: IO[bytes], marker: Marker) -> None:
    """Copy a fat binary without its GPU code, with the marker in a new section and every wrapper aimed at it."""
    editor = Editor(file)
    fat = section_named(editor.image, FAT_SECTION)
    assert fat
    pointer = editor.image.base + editor.new_address
    patches = {
        wrapper.address: _WRAPPER.pack(SPLIT_MAGIC, 1, pointer, number)
        for number, wrapper in enumerate(read_wrappers(editor.image))
    }
    content = msgpack.packb({"kpack_search_paths": marker.search_paths, "kernel_name": marker.kernel_name})
    editor.write(out, fat, MARKER_SECTION, content, patches)
