"""Clang's offload bundles, plain or compressed: one for each source file with GPU code."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import zstandard
from zlib_ng import zlib_ng

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.zstd_stream import unpack_zstd
from rockwheel.formats.span import Span, spooled

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
# By version: magic, version and method; the size with this header (not in 1); the unpacked size; a hash.
_HEADERS = {1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}
_ZLIB, _ZSTD = 0, 1
MAX_BUNDLES = 50_000
_MAX_ENTRIES = 256
_MAX_ID_SIZE = 1024
# What a section may unpack to. Real code shrinks to about a tenth.
_MAX_RATIO, _SLACK = 200, 256 << 20
# zstd offers no bound on its output, so small input steps have to be the bound.
_STEP = 1024
_TARGET = re.compile(r"-(gfx[0-9][\w:+-]*|amdgcnspirv)$", re.ASCII)


@dataclass(frozen=True)
class CodeObject:
    target: str
    """As the bundle labels it."""
    content: Span


@dataclass(frozen=True)
class Bundle:
    offset: int
    """In its section."""
    objects: tuple[CodeObject, ...]


def read_bundles(section: Span) -> Iterator[Bundle]:
    """A run of bundles with zeros between them. An object can be read until the next bundle is asked for."""
    offset = count = 0
    room = _SLACK + _MAX_RATIO * section.size
    while offset < section.size:
        block = section.read_up_to(offset, 4096)
        if padding := len(block) - len(block.lstrip(b"\0")):
            offset += padding
            continue
        if (count := count + 1) > MAX_BUNDLES:
            raise FormatError(f"it has more than the limit of {MAX_BUNDLES:,} offload bundles")
        if block.startswith(_COMPRESSED):
            packed = _CompressedBundle(section.part(offset))
            if (room := room - packed.unpacked_size) < 0:
                raise FormatError(
                    f"its GPU code unpacks to more than the limit of {_MAX_RATIO} times its size"
                )
            with spooled(packed.blocks()) as plain:
                yield Bundle(offset, _objects(Span.of(plain))[0])
            offset += packed.size
        else:
            objects, size = _objects(section.part(offset))
            yield Bundle(offset, objects)
            offset += size


def _objects(bundle: Span) -> tuple[tuple[CodeObject, ...], int]:
    """The GPU objects of a plain bundle, and its size."""
    if bundle.read_up_to(0, len(_PLAIN)) != _PLAIN:
        raise FormatError("its GPU code is not a clang offload bundle")
    (count,) = bundle.unpack("<Q", len(_PLAIN))
    if count > _MAX_ENTRIES:
        raise FormatError("an offload bundle claims too many entries")
    objects = []
    header_end = code_end = len(_PLAIN) + 8
    for _ in range(count):
        offset, size, id_size = bundle.unpack("<QQQ", header_end)
        if id_size > _MAX_ID_SIZE or offset + size > bundle.size:
            raise FormatError("an entry lies outside its offload bundle")
        if target := _TARGET.search(bundle.read(header_end + 24, id_size).decode("latin-1")):
            objects.append(CodeObject(target[1], bundle.part(offset, size)))
        header_end += 24 + id_size
        code_end = max(code_end, offset + size)
    return tuple(objects), max(header_end, code_end)


class _CompressedBundle:
    def __init__(self, rest: Span) -> None:
        version, self._method = rest.unpack("<HH", len(_COMPRESSED))
        if version not in _HEADERS or self._method not in (_ZLIB, _ZSTD):
            raise FormatError(f"an offload bundle has unknown version {version} or method {self._method}")
        self._header_size = struct.calcsize(_HEADERS[version])
        *stated, self.unpacked_size = rest.unpack(_HEADERS[version], 0)
        self.size: int = stated[0] if stated else 0
        """Version 1 does not say where it ends; only its stream knows."""
        self._payload = rest.part(self._header_size, self.size - self._header_size if stated else None)

    def blocks(self) -> Iterator[bytes]:
        left = self.unpacked_size
        for piece in unpack_zstd(self._payload) if self._method == _ZSTD and self.size else self._in_steps():
            if (left := left - len(piece)) < 0:
                break
            yield piece
        if left:
            raise FormatError("a compressed offload bundle is cut short, or larger than it states")

    def _in_steps(self) -> Iterator[bytes]:
        decoder: Any = (
            zlib_ng.decompressobj()
            if self._method == _ZLIB
            else zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX).decompressobj()
        )
        for offset, block in self._payload.blocks(_STEP):
            try:
                yield decoder.decompress(block)
            except (zlib_ng.error, zstandard.ZstdError) as error:
                raise FormatError(f"a compressed offload bundle is damaged ({error})") from error
            if decoder.eof:
                self.size = self.size or self._header_size + offset + len(block) - len(decoder.unused_data)
                return
        raise FormatError("a compressed offload bundle is cut short")
