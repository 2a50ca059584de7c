"""Reads Clang's offload bundles, plain or compressed. A binary has one for each source file with GPU code."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import zstandard
from zlib_ng import zlib_ng

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.code_objects import unpack_zstd
from rockwheel.formats.span import Span, spooled

MAX_BUNDLES = 50_000

_PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ENTRY = struct.Struct("<QQQ")  # An entry gives its object's offset and size, and the length of its name.
_TARGET_IN_NAME = re.compile(r"-(gfx[0-9][\w:+-]*|amdgcnspirv)$", re.ASCII)
_MAX_ENTRIES = 256
_MAX_NAME_BYTES = 1024

_COMPRESSED_MAGIC = b"CCOB"
# Each version has the magic, version and method, then the packed size (from 2 on), the unpacked size and a hash.
_COMPRESSED_HEADERS = {1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}
_ZLIB, _ZSTD = 0, 1
# These limit what a section may unpack to. Real code shrinks to about a tenth.
_MAX_RATIO = 200
_ALWAYS_ALLOWED_BYTES = 256 << 20
# zstd's decoder has no limit on its output, so it gets its input in small steps.
_INPUT_STEP = 1024


@dataclass(frozen=True)
class CodeObject:
    """The code of one source file for one GPU target."""

    target: str
    """This is the bundle's label, which the content may belie."""
    content: Span


@dataclass(frozen=True)
class Bundle:
    """The code objects of one source file, with the bundle's offset in its section."""

    offset: int
    objects: tuple[CodeObject, ...]


def read_bundles(section: Span) -> Iterator[Bundle]:
    """Yield the bundles of a section, skipping the zeros between them.

    A bundle's objects can be read only until the next bundle is asked for.
    """
    offset = 0
    count = 0
    unpacked_bytes_left = _ALWAYS_ALLOWED_BYTES + _MAX_RATIO * section.size
    while offset < section.size:
        block = section.read_up_to(offset, 4096)
        padding = len(block) - len(block.lstrip(b"\0"))
        if padding:
            offset += padding
            continue
        count += 1
        if count > MAX_BUNDLES:
            raise FormatError(f"it has more than the limit of {MAX_BUNDLES:,} offload bundles")
        if block.startswith(_COMPRESSED_MAGIC):
            compressed = _CompressedBundle(section.part(offset))
            unpacked_bytes_left -= compressed.unpacked_size
            if unpacked_bytes_left < 0:
                raise FormatError(
                    f"its GPU code unpacks to more than the limit of {_MAX_RATIO} times its size"
                )
            with spooled(compressed.blocks()) as plain:
                objects, _ = _read_plain_bundle(Span.of(plain))
                yield Bundle(offset, objects)
            offset += compressed.size
        else:
            objects, size = _read_plain_bundle(section.part(offset))
            yield Bundle(offset, objects)
            offset += size


def _read_plain_bundle(bundle: Span) -> tuple[tuple[CodeObject, ...], int]:
    """Return the GPU objects of the plain bundle at the start of the span, and the size of that bundle."""
    if bundle.read_up_to(0, len(_PLAIN_MAGIC)) != _PLAIN_MAGIC:
        raise FormatError("its GPU code is not a clang offload bundle")
    (count,) = bundle.unpack("<Q", len(_PLAIN_MAGIC))
    if count > _MAX_ENTRIES:
        raise FormatError("an offload bundle claims too many entries")
    objects = []
    header_end = code_end = len(_PLAIN_MAGIC) + 8
    for _ in range(count):
        offset, size, name_size = bundle.unpack(_ENTRY.format, header_end)
        if name_size > _MAX_NAME_BYTES or offset + size > bundle.size:
            raise FormatError("an entry lies outside its offload bundle")
        name = bundle.read(header_end + _ENTRY.size, name_size).decode("latin-1")
        target = _TARGET_IN_NAME.search(name)
        if target:  # The host's entry has none.
            objects.append(CodeObject(target[1], bundle.part(offset, size)))
        header_end += _ENTRY.size + name_size
        code_end = max(code_end, offset + size)
    return tuple(objects), max(header_end, code_end)


class _CompressedBundle:
    """The compressed bundle at the start of a span, which may go on with other bundles."""

    def __init__(self, span: Span) -> None:
        version, self._method = span.unpack("<HH", len(_COMPRESSED_MAGIC))
        if version not in _COMPRESSED_HEADERS or self._method not in (_ZLIB, _ZSTD):
            raise FormatError(f"an offload bundle has unknown version {version} or method {self._method}")
        header = _COMPRESSED_HEADERS[version]
        self._header_size = struct.calcsize(header)
        self.size = 0
        """This includes the header. Version 1 does not state it, so it stays 0 until `blocks` has finished."""
        if version == 1:
            (self.unpacked_size,) = span.unpack(header, 0)
            self._payload = span.part(self._header_size)
        else:
            self.size, self.unpacked_size = span.unpack(header, 0)
            self._payload = span.part(self._header_size, self.size - self._header_size)

    def blocks(self) -> Iterator[bytes]:
        """Yield the plain bundle, and raise FormatError unless it has the size that the header states."""
        is_zstd_of_known_size = self._method == _ZSTD and self.size > 0
        blocks = unpack_zstd(self._payload) if is_zstd_of_known_size else self._unpack_to_end_of_stream()
        bytes_left = self.unpacked_size
        for block in blocks:
            bytes_left -= len(block)
            if bytes_left < 0:
                break
            yield block
        if bytes_left:
            raise FormatError("a compressed offload bundle is cut short, or larger than it states")

    def _unpack_to_end_of_stream(self) -> Iterator[bytes]:
        """Unpack in small steps until the stream ends, and learn the bundle's size from where it did."""
        decoder: Any
        if self._method == _ZLIB:
            decoder = zlib_ng.decompressobj()
        else:
            decoder = zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX).decompressobj()
        for offset, block in self._payload.blocks(_INPUT_STEP):
            try:
                yield decoder.decompress(block)
            # zlib-ng's stub declares its error as an instance.
            except (zlib_ng.error, zstandard.ZstdError) as error:  # type: ignore[misc]
                raise FormatError(f"a compressed offload bundle is damaged ({error})") from error
            if decoder.eof:
                self.size = self.size or self._header_size + offset + len(block) - len(decoder.unused_data)
                return
        raise FormatError("a compressed offload bundle is cut short")
