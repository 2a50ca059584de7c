"""Unpacks zstd data of a known extent, in blocks of bounded size."""

from collections.abc import Iterator
from typing import IO, cast

import zstandard

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import Span

_BLOCK = 1 << 20


class _Source:
    """A span as zstandard reads it."""

    def __init__(self, span: Span) -> None:
        self._blocks = span.blocks(_BLOCK)

    def read(self, _size: int) -> bytes:
        return next(self._blocks, (0, b""))[1]


def unpack_zstd(packed: Span) -> Iterator[bytes]:
    """Data that is cut short just ends early, so the caller must check the size."""
    decoder = zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX)
    reader = decoder.stream_reader(cast(IO[bytes], _Source(packed)), read_across_frames=True, closefd=False)
    try:
        while block := reader.read(_BLOCK):
            yield block
    except zstandard.ZstdError as error:
        raise FormatError(f"its zstd data is damaged ({error})") from error
