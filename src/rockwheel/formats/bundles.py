"""GPU code in a PE file: clang's offload bundles, and the marker that a kpack split leaves instead."""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zstandard
from isal import isal_zlib

from rockwheel.formats.archive import IsalError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image
from rockwheel.formats.span import Span

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
# By version: magic, version and method; the size with this header (not in 1); the unpacked size; a hash.
_HEADERS = {1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}
_ZLIB, _ZSTD = 0, 1
_MAX_ENTRIES = 1024
_MAX_ID_SIZE = 1024
# zstd offers no bound on its output, so small input steps have to be the bound.
_STEP = 1024
_TARGET = re.compile(r"-(gfx[0-9][\w:+-]*|amdgcnspirv)$", re.ASCII)
_KPACK_GROUP = re.compile(rb"/([\w.-]+)_(?:@GFXARCH@|gfx[\w:+-]+)\.kpack")
_KPACK_PATH = re.compile(r"(?:^|/)\.kpack/([^/]+)_(gfx[\w:+-]+)\.kpack$")


@dataclass(frozen=True)
class GpuCode:
    targets: tuple[str, ...] = ()
    split: bool = False
    """The code was moved out into `.kpack` archives."""
    kpack_group: str | None = None
    """`torch` where those archives are named `torch_gfxN.kpack`."""


def read_gpu_code(image: Image) -> GpuCode:
    for section in image.sections:
        if section.name == ".kpackrf":
            group = _KPACK_GROUP.search(section.stored.read_up_to(0, 4096))
            return GpuCode(split=True, kpack_group=group[1].decode() if group else None)
    spans = [section.stored for section in image.sections if section.name == ".hip_fat"]
    return GpuCode(tuple(sorted({target for span in spans for target in bundle_targets(span)})))


def kpack_archive(path: str) -> tuple[str, str] | None:
    """The group and the target of a `.kpack/<group>_<target>.kpack` path."""
    match = _KPACK_PATH.search(path)
    return (match[1], match[2]) if match else None


def bundle_targets(section: Span) -> set[str]:
    """The targets in a run of bundles, one for each source file, with zeros between them."""
    targets: set[str] = set()
    offset = 0
    while offset < section.size:
        block = section.read_up_to(offset, 4096)
        if padding := len(block) - len(block.lstrip(b"\0")):
            offset += padding
            continue
        rest = section.part(offset)
        if block.startswith(_COMPRESSED):
            found, size = _compressed_bundle(rest)
        else:
            found, size = _entries(_reader(piece for _, piece in rest.blocks(_STEP)), rest.size)
        targets |= found
        offset += size
    return targets


def _entries(read: Callable[[int], bytes], room: int) -> tuple[set[str], int]:
    """The targets that a plain bundle has code for, and its size."""
    if read(len(_PLAIN)) != _PLAIN:
        raise FormatError("its GPU code is not a clang offload bundle")
    (entry_count,) = struct.unpack("<Q", read(8))
    if entry_count > _MAX_ENTRIES:
        raise FormatError("an offload bundle claims too many entries")
    targets = set()
    header_end = code_end = len(_PLAIN) + 8
    for _ in range(entry_count):
        offset, size, id_size = struct.unpack("<QQQ", read(24))
        if id_size > _MAX_ID_SIZE or offset + size > room:
            raise FormatError("an entry lies outside its offload bundle")
        target = _TARGET.search(read(id_size).decode("latin-1"))
        if target and size:
            targets.add(target[1])
        header_end += 24 + id_size
        code_end = max(code_end, offset + size)
    return targets, max(header_end, code_end)


def _compressed_bundle(rest: Span) -> tuple[set[str], int]:
    version, method = rest.unpack("<HH", len(_COMPRESSED))
    if version not in _HEADERS or method not in (_ZLIB, _ZSTD):
        raise FormatError(f"its compressed offload bundle has unknown version {version} or method {method}")
    header_size = struct.calcsize(_HEADERS[version])
    *stated_size, unpacked_size = rest.unpack(_HEADERS[version], 0)
    payload = rest.part(header_size, stated_size[0] - header_size if stated_size else None)
    stream = _Decompression(payload, method, unpacked_size)
    pieces = iter(stream)
    targets, _ = _entries(_reader(pieces), unpacked_size)
    if stated_size:
        return targets, stated_size[0]
    # Version 1 does not say where it ends; only its stream knows.
    for _piece in pieces:
        pass
    return targets, header_size + stream.consumed


class _Decompression:
    def __init__(self, payload: Span, method: int, unpacked_size: int) -> None:
        self._payload = payload
        self._room = unpacked_size
        self._decoder: Any = (
            isal_zlib.decompressobj()
            if method == _ZLIB
            else zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX).decompressobj()
        )
        self.consumed = 0

    def __iter__(self) -> Iterator[bytes]:
        for offset, block in self._payload.blocks(_STEP):
            try:
                piece = self._decoder.decompress(block)
            except (IsalError, zstandard.ZstdError) as error:
                raise FormatError(f"a compressed offload bundle is damaged ({error})") from error
            self._room -= len(piece)
            if self._room < 0:
                raise FormatError("a compressed offload bundle is larger than it says")
            yield piece
            if self._decoder.eof:
                self.consumed = offset + len(block) - len(self._decoder.unused_data)
                return
        raise FormatError("a compressed offload bundle is cut short")


def _reader(pieces: Iterator[bytes]) -> Callable[[int], bytes]:
    pending = bytearray()

    def read(size: int) -> bytes:
        while len(pending) < size:
            piece = next(pieces, None)
            if piece is None:
                raise FormatError("an offload bundle is cut short")
            pending.extend(piece)
        taken = bytes(pending[:size])
        del pending[:size]
        return taken

    return read
