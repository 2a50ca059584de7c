"""Reads parts of a large file with checked bounds, without holding the file in memory."""

import os
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from rockwheel.core.errors import HostError
from rockwheel.formats.errors import FormatError

MAX_BYTES_IN_MEMORY = 16 << 20


@dataclass(frozen=True)
class Span:
    """A span is a range of an open file. Offsets count from its start, and one outside it is a FormatError."""

    file: IO[bytes]
    start: int
    size: int

    @classmethod
    def of(cls, file: IO[bytes]) -> "Span":
        """Return the span that covers the whole file."""
        return cls(file, 0, file.seek(0, os.SEEK_END))

    def for_threads(self) -> "Span":
        """Return the same range as a span that several threads may read at once."""
        return Span(cast(IO[bytes], _SharedFile(self.file)), self.start, self.size)

    def part(self, offset: int, size: int | None = None) -> "Span":
        """Return a span inside this one. Without a size, it reaches to the end."""
        if size is None:
            size = self.size - offset
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError("it is cut short, or one of its offsets points outside it")
        return Span(self.file, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        """Read exactly this many bytes."""
        self.file.seek(self.part(offset, size).start)
        return self.file.read(size)

    def read_up_to(self, offset: int, size: int) -> bytes:
        """Read this many bytes, or fewer if the span ends first."""
        return self.read(offset, min(size, self.size - offset))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        """Read the fields of a `struct` layout."""
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def blocks(self, size: int, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yield each block with its offset. A block also holds the first `overlap` bytes of the next one."""
        for offset in range(0, self.size, size):
            yield offset, self.read_up_to(offset, size + overlap)


class _SharedFile:
    """Gives each thread a position of its own in one file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._thread = threading.local()

    def seek(self, position: int) -> None:
        self._thread.position = position

    def read(self, size: int) -> bytes:
        with self._lock:
            self._file.seek(self._thread.position)
            return self._file.read(size)


@contextmanager
def spooled(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """Join the blocks into a seekable temporary file, which moves to disk if it grows large.

    The file's position is at its end, so seek before reading.
    """
    with SpooledTemporaryFile(MAX_BYTES_IN_MEMORY) as spool:
        for block in blocks:
            try:
                spool.write(block)
            except OSError as error:
                message = f"Cannot unpack a large binary into the temporary folder: {error.strerror}."
                raise HostError(message, "Free some space there, or set TMPDIR to another folder.") from error
        yield spool
