"""Reads and writes kpack archives, which hold the GPU code of split binaries. docs/split.md has the layout."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import msgpack  # type: ignore[import-untyped]
import zstandard

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.zstd_stream import ZstdStream
from rockwheel.formats.span import Span

MAX_BYTES = (2 << 30) - 1
"""The loader takes the file's size as a C long, which has 32 bits on Windows."""
MAX_FRAMES = 1 << 20

_MAGIC = b"KPAK"
_HEADER = "<4sIQ"  # This is the magic, the version and the offset of the table of contents.
_DATA_OFFSET = 64
_ZSTD = "zstd-per-kernel"
_LEVEL = 2  # On real code, this is 4% larger than AMD's level 3, and takes two thirds of the time.
_BLOCK = 1 << 20
_MAX_TOC_BYTES = 16 << 20
_MAX_RATIO = 1000  # Real code objects shrink 4 to 30 times.
_ALWAYS_ALLOWED_BYTES = 64 << 20


class Entry(NamedTuple):
    """Locates one code object: the number of its frame, and its size once it is unpacked."""

    ordinal: int
    original_size: int


Toc = Mapping[str, Mapping[str, Entry]]
"""A table of contents maps `<binary>#<wrapper number>` to the entry of each target."""


@dataclass(frozen=True)
class Archive:
    """An open archive. Its frames are read from the file on demand, by any thread."""

    targets: tuple[str, ...]
    toc: Toc
    frames: Sequence[Span]
    compressed: bool

    @contextmanager
    def code(self, entry: Entry) -> Iterator[Span]:
        """Provide one code object, and raise FormatError unless it has the size that its entry states."""
        frame = self.frames[entry.ordinal]
        wrong_size = f"frame {entry.ordinal} does not unpack to {entry.original_size} bytes"
        if not self.compressed:
            if frame.size != entry.original_size:
                raise FormatError(wrong_size)
            yield frame
            return
        stream = ZstdStream(frame, wrong_size)
        with stream.part(entry.original_size) as code:
            stream.expect_end()
            yield code

    def blocks(self, entry: Entry) -> Iterator[bytes]:
        """Yield one code object in bounded blocks."""
        with self.code(entry) as code:
            yield from (block for _, block in code.blocks(_BLOCK))


def write_frame(code: Span, file: IO[bytes]) -> None:
    """Compress one code object into one zstd frame."""
    stream = zstandard.ZstdCompressor(level=_LEVEL).compressobj(code.size)
    file.writelines(stream.compress(block) for _, block in code.blocks(_BLOCK))
    file.write(stream.flush())


def write_archive(file: IO[bytes], group: str, family: str, toc: Toc, frames: Sequence[Span]) -> None:
    """Write an archive from frames that `write_frame` made. Raise FormatError if the loader would refuse it."""
    data_size = 4 + sum(4 + frame.size for frame in frames)  # A u32 count, and a u32 length for each frame.
    rows = {}
    for key, entries in toc.items():
        rows[key] = {target: {"type": "hsaco", **entry._asdict()} for target, entry in entries.items()}
    packed_toc = msgpack.packb(
        {
            "format_version": 1,
            "group_name": group,
            "gfx_arch_family": family,
            "gfx_arches": sorted({target for entries in toc.values() for target in entries}),
            "compression_scheme": _ZSTD,
            "zstd_offset": _DATA_OFFSET,
            "zstd_size": data_size,
            "toc": rows,
        }
    )
    toc_offset = _DATA_OFFSET + data_size
    if toc_offset + len(packed_toc) > MAX_BYTES or len(frames) > MAX_FRAMES:
        raise FormatError(f"its code for {family} is more than the loader takes from one archive (2 GiB)")
    file.write(struct.pack(_HEADER, _MAGIC, 1, toc_offset).ljust(_DATA_OFFSET, b"\0"))
    file.write(struct.pack("<I", len(frames)))
    for frame in frames:
        file.write(struct.pack("<I", frame.size))
        file.writelines(block for _, block in frame.blocks(_BLOCK))
    file.write(packed_toc)


def read_archive(file: IO[bytes]) -> Archive:
    """Read and validate an archive's table of contents. The file must stay open while the archive is used."""
    whole = Span.of(file).for_threads()
    if whole.read_up_to(0, len(_MAGIC)) != _MAGIC:
        raise FormatError("it does not start with KPAK" if whole.size else "it is empty")
    _, version, toc_offset = whole.unpack(_HEADER, 0)
    if version != 1:
        raise FormatError(f"it has version {version}, and the loader knows only 1")
    packed_toc = whole.part(toc_offset)
    if whole.size > MAX_BYTES or packed_toc.size > _MAX_TOC_BYTES:
        raise FormatError("it is larger than 2 GiB, or its table of contents is larger than 16 MiB")
    try:
        archive = _parse_toc(whole, msgpack.unpackb(packed_toc.read(0, packed_toc.size)))
    except FormatError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise FormatError("its table of contents is damaged") from error
    entries = {entry for by_target in archive.toc.values() for entry in by_target.values()}
    if any(entry.ordinal >= len(archive.frames) for entry in entries):
        raise FormatError("its table of contents names a frame that it does not have")
    if sum(entry.original_size for entry in entries) > _MAX_RATIO * whole.size + _ALWAYS_ALLOWED_BYTES:
        raise FormatError(f"it claims to unpack to more than {_MAX_RATIO} times its size")
    return archive


def _parse_toc(whole: Span, fields: Any) -> Archive:
    """Build the archive from its unpacked table of contents. A field of the wrong type raises TypeError."""
    scheme = fields["compression_scheme"]
    if scheme == _ZSTD:
        frames = list(
            _read_frames(whole.part(_unsigned(fields["zstd_offset"]), _unsigned(fields["zstd_size"])))
        )
    elif scheme == "none":
        frames = [whole.part(_unsigned(blob["offset"]), _unsigned(blob["size"])) for blob in fields["blobs"]]
    else:
        raise FormatError("its compression scheme is not one that the loader knows")
    toc = {}
    for key, rows in fields["toc"].items():
        toc[_text(key)] = {
            _text(target): Entry(_unsigned(row["ordinal"]), _unsigned(row["original_size"]))
            for target, row in rows.items()
        }
    return Archive(tuple(map(_text, fields["gfx_arches"])), toc, frames, compressed=scheme == _ZSTD)


def _unsigned(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise TypeError("expected an unsigned number")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def _read_frames(data: Span) -> Iterator[Span]:
    """Yield the frames of the data block, which has a count and then each frame after its length."""
    (count,) = data.unpack("<I", 0)
    if count > MAX_FRAMES:
        raise FormatError(f"it has {count:,} frames, and the loader takes {MAX_FRAMES:,}")
    offset = 4
    for _ in range(count):
        (size,) = data.unpack("<I", offset)
        yield data.part(offset + 4, size)
        offset += 4 + size
