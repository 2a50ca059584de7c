"""A streamed PE file, kept without its machine code: that is most of a large DLL, and is seldom read."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, cast

from rockwheel.formats.span import spooled


class CodeNeededError(Exception):
    """A read fell into the part that was left out."""


@contextmanager
def spooled_without_code(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    view = _View()
    with spooled(view.kept(blocks)) as view.file:
        yield cast(IO[bytes], view)


def _first_section(head: bytes) -> range:
    """Where `.text` is stored. Any answer is safe, since a read there asks for the whole file."""
    try:
        (start,) = struct.unpack_from("<I", head, 0x3C)
        (optional_size,) = struct.unpack_from("<H", head, start + 20)
        name, size, offset = struct.unpack_from("<8s8xII", head, start + 24 + optional_size)
    except struct.error:
        return range(0)
    return range(offset, offset + size) if name == b".text\0\0\0" else range(0)


class _View:
    file: IO[bytes]

    def __init__(self) -> None:
        self._size = self._position = self._gap_start = self._gap_size = 0

    def kept(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        code = range(0)
        for block in blocks:
            start, self._size = self._size, self._size + len(block)
            if not start:
                code = _first_section(block)
            if start and start in code and self._size in code:
                self._gap_start = self._gap_start or start
                self._gap_size += len(block)
            else:
                yield block

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._size if whence == os.SEEK_END else 0)
        return self._position

    def read(self, size: int) -> bytes:
        is_after = self._position >= self._gap_start + self._gap_size
        if not is_after and self._position + size > self._gap_start:
            raise CodeNeededError
        self.file.seek(self._position - self._gap_size * is_after)
        self._position += size
        return self.file.read(size)
