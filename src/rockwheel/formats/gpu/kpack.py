"""kpack archives, which hold the GPU code of split binaries. docs/split.md has the layout."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import msgpack  # type: ignore[import-untyped]
import zstandard

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.zstd_stream import unpack_zstd
from rockwheel.formats.span import Span

MAX_BYTES = (2 << 30) - 1
"""The loader takes the file's size as a C long, which has 32 bits on Windows."""
MAX_FRAMES = 1 << 20

_HEADER = "<4sIQ"
_DATA_OFFSET = 64
_ZSTD = "zstd-per-kernel"
_LEVEL = 2  # on real code, 4% larger than AMD's level 3, in two thirds of the time
_BLOCK = 1 << 20
_MAX_TOC_BYTES = 16 << 20
_MAX_RATIO = 1000  # real code objects pack 4 to 30 times


class Entry(NamedTuple):
    ordinal: int
    original_size: int


Toc = Mapping[str, Mapping[str, Entry]]
"""By `<binary>#<wrapper>`, then by target."""


@dataclass(frozen=True)
class Archive:
    targets: tuple[str, ...]
    toc: Toc
    frames: Sequence[Span]
    compressed: bool

    def blocks(self, entry: Entry) -> Iterator[bytes]:
        """Of one code object."""
        frame, size = self.frames[entry.ordinal], 0
        for block in unpack_zstd(frame) if self.compressed else (block for _, block in frame.blocks(_BLOCK)):
            size += len(block)
            if size > entry.original_size:
                break
            yield block
        if size != entry.original_size:
            raise FormatError(f"frame {entry.ordinal} does not unpack to {entry.original_size} bytes")


def write_frame(code: Span, file: IO[bytes]) -> None:
    stream = zstandard.ZstdCompressor(level=_LEVEL).compressobj(code.size)
    file.writelines(stream.compress(block) for _, block in code.blocks(_BLOCK))
    file.write(stream.flush())


def write_archive(file: IO[bytes], group: str, family: str, toc: Toc, frames: Sequence[Span]) -> None:
    size = 4 + sum(4 + frame.size for frame in frames)
    rows = {
        key: {target: {"type": "hsaco", **entry._asdict()} for target, entry in entries.items()}
        for key, entries in toc.items()
    }
    index = msgpack.packb(
        {
            "format_version": 1,
            "group_name": group,
            "gfx_arch_family": family,
            "gfx_arches": sorted({target for entries in toc.values() for target in entries}),
            "compression_scheme": _ZSTD,
            "zstd_offset": _DATA_OFFSET,
            "zstd_size": size,
            "toc": rows,
        }
    )
    if _DATA_OFFSET + size + len(index) > MAX_BYTES or len(frames) > MAX_FRAMES:
        raise FormatError(f"its code for {family} is more than the loader takes from one archive (2 GiB)")
    file.write(struct.pack(_HEADER, b"KPAK", 1, _DATA_OFFSET + size).ljust(_DATA_OFFSET, b"\0"))
    file.write(struct.pack("<I", len(frames)))
    for frame in frames:
        file.write(struct.pack("<I", frame.size))
        file.writelines(block for _, block in frame.blocks(_BLOCK))
    file.write(index)


def read_archive(file: IO[bytes]) -> Archive:
    whole = Span.of(file)
    if whole.read_up_to(0, 4) != b"KPAK":
        raise FormatError("it does not start with KPAK" if whole.size else "it is empty")
    _, version, start = whole.unpack(_HEADER, 0)
    if version != 1:
        raise FormatError(f"it has version {version}, and the loader knows only 1")
    if whole.size > MAX_BYTES or whole.part(start).size > _MAX_TOC_BYTES:
        raise FormatError("it is larger than 2 GiB, or its table of contents than 16 MiB")
    try:
        archive = _archive(whole, msgpack.unpackb(whole.read(start, whole.size - start)))
    except FormatError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError("its table of contents is damaged") from error
    entries = {entry for entries in archive.toc.values() for entry in entries.values()}
    if any(entry.ordinal >= len(archive.frames) for entry in entries):
        raise FormatError("its table of contents names a frame that it does not have")
    if sum(entry.original_size for entry in entries) > _MAX_RATIO * whole.size + (64 << 20):
        raise FormatError(f"it claims to unpack to more than {_MAX_RATIO} times its size")
    return archive


def _archive(whole: Span, index: Any) -> Archive:
    scheme = index["compression_scheme"]
    if scheme == _ZSTD:
        frames = list(_frames(whole.part(_count(index["zstd_offset"]), _count(index["zstd_size"]))))
    elif scheme == "none":
        frames = [whole.part(_count(blob["offset"]), _count(blob["size"])) for blob in index["blobs"]]
    else:
        raise FormatError("its compression scheme is not one that the loader knows")
    toc = {
        key: {target: Entry(*(_count(row[name]) for name in Entry._fields)) for target, row in rows.items()}
        for key, rows in index["toc"].items()
    }
    targets = tuple(index["gfx_arches"])
    if not all(isinstance(word, str) for words in (targets, toc, *toc.values()) for word in words):
        raise TypeError
    return Archive(targets, toc, frames, scheme == _ZSTD)


def _count(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise TypeError
    return value


def _frames(data: Span) -> Iterator[Span]:
    (count,) = data.unpack("<I", 0)
    if count > MAX_FRAMES:
        raise FormatError(f"it has {count:,} frames, and the loader takes {MAX_FRAMES:,}")
    offset = 4
    for _ in range(count):
        (size,) = data.unpack("<I", offset)
        yield data.part(offset + 4, size)
        offset += 4 + size
