"""Writes a wheel, compressing on all cores. Its bytes depend only on its members and its date."""

import base64
import hashlib
import io
import os
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from rockwheel.formats.wheels.archive import data_offset
from rockwheel.formats.wheels.wheel import RecordRow, WheelArchive, format_record
from rockwheel.formats.wheels.zip_writer import ZipWriter

LEVEL = 5
PIECE = 2 << 20
"""A large member is compressed in pieces of this size, so that several cores can share it."""
PACKER = f"zlib-ng {zlib_ng.ZLIBNG_VERSION}, level {LEVEL}, pieces of {PIECE}"
"""This text names all that decides the compressed bytes. They may be reused only while it stays the same."""

Content = bytes | str | Path
"""A member's content is given as its bytes, or as the path of the file that holds them."""

_DEFLATE_WINDOW = 32 << 10
_BATCH_BYTES = 1 << 20
_COST_OF_A_FILE = 4096  # opening a file takes about as long as compressing this many bytes


@dataclass(frozen=True)
class Member:
    """A file on its way into a wheel, with the size and the checksums that the archive and RECORD state."""

    name: str
    content: Content
    size: int
    crc: int
    sha256: str
    incompressible: bool = False
    """An incompressible member is wrapped in a deflate stream as it is, which saves the attempt."""

    @classmethod
    def of(cls, name: str, content: Content) -> "Member":
        """Read the content once, and return it as a member."""
        digest, crc, size = hashlib.sha256(), 0, 0
        for block in _blocks(content):
            digest.update(block)
            crc = zlib_ng.crc32(block, crc)
            size += len(block)
        return cls(name, content, size, crc, digest.hexdigest())

    @cached_property
    def record_row(self) -> RecordRow:
        """Return the member's row in RECORD."""
        digest = base64.urlsafe_b64encode(bytes.fromhex(self.sha256)).rstrip(b"=").decode()
        return RecordRow(self.name, "sha256", digest, str(self.size))


@dataclass(frozen=True)
class EarlierWheel:
    """A compressed wheel from which a new wheel can copy the members that have not changed."""

    path: Path
    entries: Mapping[str, zipfile.ZipInfo]
    """The deflated members are found by their SHA-256, spelled as in RECORD, so a renamed file is found too."""

    @classmethod
    def read(cls, path: Path) -> "EarlierWheel":
        """Index a wheel that `write_wheel` made. The caller must know that the file is undamaged."""
        archive = WheelArchive(path)
        return cls(path, {row.digest: archive.files[row.path] for row in archive.record() or ()})


def measure(contents: Mapping[str, Content], threads: int) -> list[Member]:
    """Hash the contents in parallel, and return them as members in no particular order."""

    def measure_batch(names: list[str]) -> list[Member]:
        return [Member.of(name, contents[name]) for name in names]

    sizes = {name: _size(content) for name, content in contents.items()}
    largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
    # Small files are bound by the interpreter lock, so they share one thread while others hash large ones.
    batches = [[name for name in largest_first if sizes[name] < _BATCH_BYTES]]
    batches += [[name] for name in largest_first if sizes[name] >= _BATCH_BYTES]
    with ThreadPoolExecutor(threads) as pool:
        return list(chain.from_iterable(pool.map(measure_batch, batches)))


def write_wheel(
    path: Path,
    members: Sequence[Member],
    dist_info: str,
    *,
    epoch: int,
    threads: int,
    previous: EarlierWheel | None = None,
) -> None:
    """Write a compressed wheel of the members and their RECORD, dated `epoch`.

    A member whose hash is found in `previous` is copied from there, and its own content is never read.
    """
    ordered = _in_wheel_order_with_record(members, dist_info)
    reusable = previous.entries if previous else {}
    new_members = [member for member in ordered if member.record_row.digest not in reusable]
    with (
        path.open("wb", buffering=_BATCH_BYTES) as file,
        previous.path.open("rb", buffering=_BATCH_BYTES) if previous else io.BytesIO() as previous_file,
        ThreadPoolExecutor(threads) as pool,
    ):
        writer = ZipWriter(file, epoch, zipfile.ZIP_DEFLATED)
        new_pieces = chain.from_iterable(map(_pieces, new_members))
        deflated_pieces = _deflate_in_order(pool, new_pieces, batches_ahead=4 * threads)
        for member in ordered:
            if entry := reusable.get(member.record_row.digest):
                compressed = _copied(previous_file, entry)
            else:
                compressed = (next(deflated_pieces) for _ in _pieces(member))
            writer.add(member.name, member.size, member.crc, compressed)
        writer.finish()


def store_wheel(path: Path, members: Sequence[Member], dist_info: str, *, epoch: int) -> None:
    """Write an uncompressed wheel of the members and their RECORD, dated `epoch`."""
    with path.open("wb", buffering=_BATCH_BYTES) as file:
        writer = ZipWriter(file, epoch, zipfile.ZIP_STORED)
        for member in _in_wheel_order_with_record(members, dist_info):
            writer.add(member.name, member.size, member.crc, _blocks(member.content))
        writer.finish()


def _in_wheel_order_with_record(members: Iterable[Member], dist_info: str) -> list[Member]:
    """Sort the members by name, with the .dist-info folder last, and append the RECORD that lists them."""
    ordered = sorted(members, key=lambda member: (member.name.startswith(f"{dist_info}/"), member.name))
    record_name = f"{dist_info}/RECORD"
    rows = [*(member.record_row for member in ordered), RecordRow(record_name)]
    return [*ordered, Member.of(record_name, format_record(rows))]


def _size(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else os.stat(content).st_size  # noqa: PTH116 - a Path costs more


def _open(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else open(content, "rb")  # noqa: PTH123


def _blocks(content: Content) -> Iterator[bytes]:
    with _open(content) as file:
        while block := file.read(1 << 18):
            yield block


def _copied(wheel: BinaryIO, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member's compressed bytes from an open wheel."""
    wheel.seek(data_offset(wheel, entry.header_offset))
    for remaining in range(entry.compress_size, 0, -PIECE):
        yield wheel.read(min(PIECE, remaining))


class _Piece(NamedTuple):
    """A stretch of a member's content that one thread compresses."""

    member: Member
    start: int
    size: int


def _pieces(member: Member) -> Iterator[_Piece]:
    """Cut a member into pieces. An empty member has one, since even nothing needs a deflate stream."""
    for start in range(0, max(member.size, 1), PIECE):
        yield _Piece(member, start, min(PIECE, member.size - start))


def _deflate(piece: _Piece) -> bytes:
    """Compress a piece so that a member's pieces, joined in order, are one deflate stream.

    Each piece but the last ends on a byte boundary, and is primed with the content that precedes it.
    """
    member, start, size = piece
    with _open(member.content) as file:
        file.seek(max(start - _DEFLATE_WINDOW, 0))
        preceding = file.read(min(start, _DEFLATE_WINDOW))
        content = file.read(size)
    level = 0 if member.incompressible else LEVEL
    if preceding and level:
        stream = zlib_ng.compressobj(level, wbits=-zlib_ng.MAX_WBITS, zdict=preceding)
    else:
        stream = zlib_ng.compressobj(level, wbits=-zlib_ng.MAX_WBITS)
    is_last = start + size == member.size
    return stream.compress(content) + stream.flush(zlib_ng.Z_FINISH if is_last else zlib_ng.Z_SYNC_FLUSH)


def _deflate_in_order(
    pool: ThreadPoolExecutor, pieces: Iterable[_Piece], batches_ahead: int
) -> Iterator[bytes]:
    """Yield each piece's compressed bytes. The pool works only so far ahead, which keeps memory flat."""

    def deflate_batch(batch: list[_Piece]) -> list[bytes]:
        return [_deflate(piece) for piece in batch]

    running: deque[Future[list[bytes]]] = deque()
    for batch in _batches(pieces):
        running.append(pool.submit(deflate_batch, batch))
        if len(running) > batches_ahead:
            yield from running.popleft().result()
    while running:
        yield from running.popleft().result()


def _batches(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    """Group pieces into batches that are worth handing to a thread, since most files are tiny."""
    batch: list[_Piece] = []
    cost = 0
    for piece in pieces:
        batch.append(piece)
        cost += piece.size + _COST_OF_A_FILE
        if cost >= _BATCH_BYTES:
            yield batch
            batch, cost = [], 0
    yield batch
