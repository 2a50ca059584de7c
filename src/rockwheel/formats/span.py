"""Bounds-checked access to a part of a file, without holding it in memory."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from rockwheel.core.errors import HostError
from rockwheel.formats.errors import FormatError

_MAX_HELD_BYTES = 16 << 20


@dataclass(frozen=True)
class Span:
    file: IO[bytes]
    start: int
    size: int

    @classmethod
    def of(cls, file: IO[bytes]) -> "Span":
        return cls(file, 0, file.seek(0, os.SEEK_END))

    def part(self, offset: int, size: int | None = None) -> "Span":
        size = self.size - offset if size is None else size
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError("it is cut short, or one of its offsets points outside it")
        return Span(self.file, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        self.file.seek(self.part(offset, size).start)
        return self.file.read(size)

    def read_up_to(self, offset: int, size: int) -> bytes:
        return self.read(offset, min(size, self.size - offset))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def blocks(self, size: int, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
        for offset in range(0, self.size, size):
            yield offset, self.read_up_to(offset, size + overlap)


@contextmanager
def spooled(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """The blocks as a seekable file. A large one goes to disk, which keeps memory flat."""
    with SpooledTemporaryFile(_MAX_HELD_BYTES) as spool:
        for block in blocks:
            try:
                spool.write(block)
            except OSError as error:
                message = f"Cannot unpack a large binary into the temporary folder: {error.strerror}."
                raise HostError(message, "Free some space there, or set TMPDIR to another folder.") from error
        yield spool
