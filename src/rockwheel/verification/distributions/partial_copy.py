"""Makes a temporary copy of a large binary that leaves out its machine code.

That code is four fifths of torch_cpu.dll, and is read only in a binary that registers kernels or has a suspect pointer.
"""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, cast

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.kpack_binary import WRAPPER_SECTION, section_named
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import MAX_BYTES_IN_MEMORY, spooled


class LeftOutError(Exception):
    """A reader needs bytes that the copy leaves out, so it must start again with the whole file."""


class _FileWithGap:
    """Reads as the whole file does, from a copy that lacks one range of it."""

    def __init__(self, copy: IO[bytes], gap: range) -> None:
        self._copy = copy
        self._gap = gap
        self._size = copy.seek(0, os.SEEK_END) + len(gap)
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = self._size + offset if whence == os.SEEK_END else offset
        return self._position

    def read(self, size: int) -> bytes:
        if self._position + size <= self._gap.start:
            self._copy.seek(self._position)
        elif self._position >= self._gap.stop:
            self._copy.seek(self._position - len(self._gap))
        else:
            raise LeftOutError
        content = self._copy.read(size)
        self._position += len(content)
        return content


@contextmanager
def copy_without_code(blocks: Iterator[bytes], size: int) -> Iterator[IO[bytes]]:
    """Join the blocks of a binary of this size into a seekable file. Reading what it leaves out is a LeftOutError."""
    first_block = next(blocks, b"")
    gap = _large_code(first_block, size)
    with spooled(_outside(gap, chain([first_block], blocks))) as copy:
        yield cast(IO[bytes], _FileWithGap(copy, gap)) if gap else copy


def _large_code(first_block: bytes, size: int) -> range:
    """Return where the file's machine code lies, or an empty range if it is small or is sure to be read."""
    headers = _FileWithGap(io.BytesIO(first_block), range(len(first_block), size))
    try:
        image = Image(cast(IO[bytes], headers))
    except (FormatError, LeftOutError):
        return range(0)
    if not section_named(image, WRAPPER_SECTION):
        for section in image.sections:
            if section.executable and section.stored.size > MAX_BYTES_IN_MEMORY:
                return range(section.stored.start, section.stored.start + section.stored.size)
    return range(0)


def _outside(gap: range, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the parts of the blocks that lie before the gap and after it."""
    offset = 0
    for block in blocks:
        yield block[: max(0, gap.start - offset)]
        yield block[max(0, gap.stop - offset) :]
        offset += len(block)
