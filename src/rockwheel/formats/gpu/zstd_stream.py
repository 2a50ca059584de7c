"""Unpacks zstd data from its start to its end, one part at a time, without holding the whole of it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

import zstandard

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import MAX_BYTES_IN_MEMORY, Span, spooled

UNPACKING_THREADS = 2
"""Only this many streams of a file are read at once. Each holds a window, which clang lets grow to 128 MiB."""

_BLOCK = 1 << 20
_INPUT_BLOCK = 4 << 20  # zstd needs no window of its own if it is given a whole frame at once.


class _SpanReader:
    """Gives a span the `read` method that zstandard calls, which may return a block of any size."""

    def __init__(self, span: Span) -> None:
        self._blocks = span.blocks(_INPUT_BLOCK)

    def read(self, _size: int) -> bytes:
        _offset, block = next(self._blocks, (0, b""))
        return block


class ZstdStream:
    """Reads the unpacked data in order. Damage is a FormatError, and so is an early end, with the given clause."""

    def __init__(self, packed: Span, wrong_size: str) -> None:
        decoder = zstandard.ZstdDecompressor(max_window_size=1 << zstandard.WINDOWLOG_MAX)
        source = cast(IO[bytes], _SpanReader(packed))
        self._reader = decoder.stream_reader(source, read_across_frames=True, closefd=False)
        self._wrong_size = wrong_size
        self.position = 0

    def read(self, size: int) -> bytes:
        """Return exactly this many bytes."""
        content = self._read_up_to(size)
        if len(content) < size:
            raise FormatError(self._wrong_size)
        return content

    def blocks(self, size: int) -> Iterator[bytes]:
        """Yield exactly this many bytes, in bounded blocks."""
        for bytes_left in range(size, 0, -_BLOCK):
            yield self.read(min(bytes_left, _BLOCK))

    @contextmanager
    def part(self, size: int) -> Iterator[Span]:
        """Provide the next bytes as a span. Only a large part is copied, into a temporary file."""
        if size <= MAX_BYTES_IN_MEMORY:
            yield Span.of(io.BytesIO(self.read(size)))
        else:
            with spooled(self.blocks(size)) as file:
                yield Span.of(file)

    def skip_to(self, position: int) -> None:
        for _ in self.blocks(position - self.position):
            pass

    def expect_end(self) -> None:
        """Raise FormatError if there is more data."""
        if self._read_up_to(1):
            raise FormatError(self._wrong_size)

    def _read_up_to(self, size: int) -> bytes:
        try:
            content = self._reader.read(size)
        except zstandard.ZstdError as error:
            raise FormatError(f"its zstd data is damaged ({error})") from error
        self.position += len(content)
        return content
