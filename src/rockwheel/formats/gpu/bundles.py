"""Reads Clang's offload bundles, plain or compressed. A binary has one for each source file with GPU code."""

import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import zstandard
from zlib_ng import zlib_ng

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.zstd_stream import ZstdStream
from rockwheel.formats.span import MAX_BYTES_IN_MEMORY, Span, spooled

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
_WRONG_SIZE = "a compressed offload bundle is cut short, or larger than it states"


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
    objects: Iterator[CodeObject]
    """An object is unpacked when it is asked for, and can be read only until the next one is."""
    is_compressed: bool


class _Entry(NamedTuple):
    target: str
    offset: int
    size: int


def read_bundles(section: Span) -> Iterator[Bundle]:
    """Yield the bundles of a section, skipping the zeros between them.

    Damage to a compressed bundle may show only when its objects are read to their end.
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
        is_compressed = block.startswith(_COMPRESSED_MAGIC)
        if is_compressed:
            compressed = _CompressedBundle(section.part(offset))
            unpacked_bytes_left -= compressed.unpacked_size
            if unpacked_bytes_left < 0:
                raise FormatError(
                    f"its GPU code unpacks to more than the limit of {_MAX_RATIO} times its size"
                )
            objects, size = compressed.objects(), compressed.size()
        else:
            objects, size = _read_plain_bundle(section.part(offset))
        yield Bundle(offset, objects, is_compressed)
        offset += size


def _read_plain_bundle(bundle: Span) -> tuple[Iterator[CodeObject], int]:
    """Return the GPU objects of the plain bundle at the start of the span, and the size of that bundle."""
    entries, size = _read_header(bundle.read, bundle.size)
    return (CodeObject(entry.target, bundle.part(entry.offset, entry.size)) for entry in entries), size


def _read_header(read: Callable[[int, int], bytes], available: int) -> tuple[list[_Entry], int]:
    """Return a bundle's entries for GPUs, and its size. `read(offset, size)` is asked for each byte in turn."""
    if available < len(_PLAIN_MAGIC) or read(0, len(_PLAIN_MAGIC)) != _PLAIN_MAGIC:
        raise FormatError("its GPU code is not a clang offload bundle")
    count = int.from_bytes(read(len(_PLAIN_MAGIC), 8), "little")
    if count > _MAX_ENTRIES:
        raise FormatError("an offload bundle claims too many entries")
    entries = []
    header_end = code_end = len(_PLAIN_MAGIC) + 8
    for _ in range(count):
        offset, size, name_size = _ENTRY.unpack(read(header_end, _ENTRY.size))
        if name_size > _MAX_NAME_BYTES or offset + size > available:
            raise FormatError("an entry lies outside its offload bundle")
        name = read(header_end + _ENTRY.size, name_size).decode("latin-1")
        target = _TARGET_IN_NAME.search(name)
        if target:  # The host's entry has none.
            entries.append(_Entry(target[1], offset, size))
        header_end += _ENTRY.size + name_size
        code_end = max(code_end, offset + size)
    return entries, max(header_end, code_end)


class _CompressedBundle:
    """The compressed bundle at the start of a span, which may go on with other bundles."""

    def __init__(self, span: Span) -> None:
        version, self._method = span.unpack("<HH", len(_COMPRESSED_MAGIC))
        if version not in _COMPRESSED_HEADERS or self._method not in (_ZLIB, _ZSTD):
            raise FormatError(f"an offload bundle has unknown version {version} or method {self._method}")
        header = _COMPRESSED_HEADERS[version]
        self._header_size = struct.calcsize(header)
        self._size = 0
        self.unpacked_size: int
        if version == 1:
            (self.unpacked_size,) = span.unpack(header, 0)
            self._payload = span.part(self._header_size)
        else:
            self._size, self.unpacked_size = span.unpack(header, 0)
            self._payload = span.part(self._header_size, self._size - self._header_size)

    def size(self) -> int:
        """Return the size with the header. Version 1 does not state it, so there the stream's end is sought."""
        if not self._size:
            for _ in self._blocks():
                pass
        return self._size

    def objects(self) -> Iterator[CodeObject]:
        """Yield the GPU objects, and raise FormatError unless the bundle has the size that its header states."""
        if self._method == _ZLIB:
            with spooled(self._blocks()) as file:
                yield from _read_plain_bundle(Span.of(file))[0]
            return
        stream = ZstdStream(self._payload.part(0, self.size() - self._header_size), _WRONG_SIZE)
        if self.unpacked_size <= MAX_BYTES_IN_MEMORY:  # zstd is quickest when it fills one buffer.
            with stream.part(self.unpacked_size) as plain:
                yield from _read_plain_bundle(plain)[0]
        else:
            yield from self._streamed_objects(stream)
        stream.expect_end()

    def _streamed_objects(self, stream: ZstdStream) -> Iterator[CodeObject]:
        """Hold one object at a time, since a bundle for twenty targets may have hundreds of megabytes."""
        entries, _ = _read_header(lambda _offset, size: stream.read(size), self.unpacked_size)
        targets_by_place = defaultdict(list)
        for entry in entries:
            targets_by_place[entry.offset, entry.size].append(entry.target)
        for (offset, size), targets in sorted(targets_by_place.items()):
            if size and offset < stream.position:
                raise FormatError("the entries of an offload bundle overlap")
            stream.skip_to(offset)
            with stream.part(size) as content:
                yield from (CodeObject(target, content) for target in targets)
        stream.skip_to(self.unpacked_size)

    def _blocks(self) -> Iterator[bytes]:
        """Yield the plain bundle in small steps until the stream ends, and learn the size from where it did."""
        decoder: Any
        if self._method == _ZLIB:
            decoder = zlib_ng.decompressobj()
        else:
            decoder = zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX).decompressobj()
        bytes_left = self.unpacked_size
        for offset, packed in self._payload.blocks(_INPUT_STEP):
            try:
                block = decoder.decompress(packed)
            # zlib-ng's stub declares its error as an instance.
            except (zlib_ng.error, zstandard.ZstdError) as error:  # type: ignore[misc]
                raise FormatError(f"a compressed offload bundle is damaged ({error})") from error
            bytes_left -= len(block)
            if bytes_left < 0 or (decoder.eof and bytes_left):
                break
            yield block
            if decoder.eof:
                self._size = self._size or self._header_size + offset + len(packed) - len(decoder.unused_data)
                return
        raise FormatError(_WRONG_SIZE)
