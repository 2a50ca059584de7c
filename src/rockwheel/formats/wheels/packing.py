"""Writes a wheel on all cores. The bytes of a compressed one depend on the members and the date alone."""

import base64
import csv
import hashlib
import io
import os
import struct
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_128
from zlib_ng import zlib_ng

from rockwheel.formats.wheels.zip_writer import ZipWriter

LEVEL = 5
PIECE = 2 << 20
PACKER = f"zlib-ng {zlib_ng.ZLIBNG_VERSION}, level {LEVEL}, pieces of {PIECE}"
"""Compressed bytes may be reused only between wheels of one packer."""

Content = bytes | str | Path
"""The bytes, or the file that holds them."""

Sums = dict[str, tuple[int, int, str]]
"""Size, CRC-32 and SHA-256, by a fingerprint of the bytes that is many times quicker to take."""

_WINDOW = 32 << 10
_BATCH = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    content: Content
    size: int
    crc: int
    sha256: str
    incompressible: bool = False
    """Stored as it is, in a deflate stream."""

    @classmethod
    def of(cls, name: str, content: Content) -> "Member":
        return cls(name, content, *_sums(content, {})[1])

    @cached_property
    def record_hash(self) -> str:
        return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(self.sha256)).rstrip(b"=").decode()


@dataclass(frozen=True)
class EarlierWheel:
    """A wheel of ours, whose compressed bytes may serve again."""

    path: Path
    ranges: Mapping[str, tuple[int, int]]
    """Each member's offset and compressed size, by its hash in RECORD."""
    offsets: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """By name and hash."""

    @classmethod
    def read(cls, path: Path) -> "EarlierWheel":
        with zipfile.ZipFile(path) as archive:
            record = archive.read(archive.infolist()[-1])  # we write it last
            rows = csv.reader(io.StringIO(record.decode()))
            pairs = [(row, archive.getinfo(row[0])) for row in rows]
        ranges = {row[1]: (entry.header_offset, entry.compress_size) for row, entry in pairs}
        return cls(path, ranges, {(row[0], row[1]): entry.header_offset for row, entry in pairs})


def _blocks(content: Content) -> Iterator[bytes]:
    with io.BytesIO(content) if isinstance(content, bytes) else io.FileIO(content) as file:
        while block := file.read(1 << 18):
            yield block


def _sums(content: Content, known: Sums) -> tuple[str, tuple[int, int, str]]:
    fingerprint = xxh3_128()
    if known:
        for block in _blocks(content):
            fingerprint.update(block)
        if sums := known.get(fingerprint.hexdigest()):
            return fingerprint.hexdigest(), sums
        # The file may change between the two reads, and the sums must be filed under their own bytes.
        fingerprint.reset()
    digest, crc, size = hashlib.sha256(), 0, 0
    for block in _blocks(content):
        fingerprint.update(block)
        digest.update(block)
        crc = zlib_ng.crc32(block, crc)
        size += len(block)
    return fingerprint.hexdigest(), (size, crc, digest.hexdigest())


def measure(contents: Mapping[str, Content], threads: int, cache: Sums | None = None) -> list[Member]:
    """`cache` is consulted, and left holding the sums of these contents."""
    cache = {} if cache is None else cache
    earlier = cache.copy()
    cache.clear()
    earlier_sizes = {size for size, _, _ in earlier.values()}

    def member(name: str, content: Content) -> Member:
        fingerprint, sums = _sums(content, earlier if sizes[name] in earlier_sizes else {})
        cache[fingerprint] = sums
        return Member(name, content, *sums)

    sizes = {
        name: len(each) if isinstance(each, bytes) else os.stat(each).st_size  # noqa: PTH116 - a Path costs more
        for name, each in contents.items()
    }
    items = sorted(contents.items(), key=lambda item: -sizes[item[0]])
    large = [[item] for item in items if sizes[item[0]] >= _BATCH]
    # Small files are bound by the interpreter lock, so they share one thread while others hash large ones.
    batches = [items[len(large) :], *large]
    with ThreadPoolExecutor(threads) as pool:
        return list(chain.from_iterable(pool.map(lambda batch: [member(*item) for item in batch], batches)))


def measure_ahead(files: Iterable[str], cache: Sums) -> None:
    """Spares `measure` the hashing of any large copy of these files."""
    cache.update(_sums(file, {}) for file in files if Path(file).stat().st_size >= _BATCH)


def write_wheel(
    path: Path,
    members: Sequence[Member],
    dist_info: str,
    *,
    epoch: int,
    threads: int,
    previous: EarlierWheel | None = None,
) -> None:
    """Write the members and their RECORD."""
    ordered = _with_record(members, dist_info)
    reusable = previous.ranges if previous else {}
    ranges = [reusable.get(member.record_hash) for member in ordered]
    pieces = [[] if kept else _deflated(member) for member, kept in zip(ordered, ranges, strict=True)]
    with (
        path.open("wb", buffering=_BATCH) as file,
        previous.path.open("rb", buffering=_BATCH) if previous else io.BytesIO() as earlier,
        ThreadPoolExecutor(threads) as pool,
    ):
        writer = ZipWriter(file, epoch, zipfile.ZIP_DEFLATED)
        results = _in_order(pool, chain.from_iterable(pieces), 4 * threads)
        for member, kept, own in zip(ordered, ranges, pieces, strict=True):
            deflated = _copied(earlier, *kept) if kept else (next(results) for _ in own)
            writer.add(member.name, member.size, member.crc, deflated)
        writer.finish()


def store_wheel(
    path: Path, members: Sequence[Member], dist_info: str, *, epoch: int, previous: EarlierWheel | None = None
) -> None:
    """Without compression, over the old file. If that is `previous`, it must have the same date.

    Changed members go to the end. So when the same ones change again, the rest are not written at all.
    """
    offsets = previous.offsets if previous and previous.path == path else {}
    last = f"{dist_info}/"

    def old_offset(member: Member) -> float:
        return inf if member.name.startswith(last) else offsets.get((member.name, member.record_hash), inf)

    with path.open("r+b" if path.exists() else "wb", buffering=_BATCH) as file:
        writer = ZipWriter(file, epoch, zipfile.ZIP_STORED)
        for member in sorted(_with_record(members, dist_info), key=old_offset):
            there = old_offset(member) == file.tell()
            writer.add(member.name, member.size, member.crc, None if there else _blocks(member.content))
        writer.finish()
        file.truncate()


_Piece = tuple[int, Callable[[], bytes]]
"""About how many bytes it handles, and the work."""


def _with_record(members: Iterable[Member], dist_info: str) -> list[Member]:
    ordered = sorted(members, key=lambda member: (member.name.startswith(f"{dist_info}/"), member.name))
    name, text = f"{dist_info}/RECORD", io.StringIO()
    rows = [(member.name, member.record_hash, str(member.size)) for member in ordered]
    csv.writer(text, lineterminator="\n").writerows([*rows, (name, "", "")])
    return [*ordered, Member.of(name, text.getvalue().encode())]


def _read(content: Content, start: int, size: int) -> bytes:
    if isinstance(content, bytes):
        return content[start : start + size]
    with io.BufferedReader(io.FileIO(content)) as file:
        file.seek(start)
        return file.read(size)


def _deflated(member: Member) -> list[_Piece]:
    return [
        (min(PIECE, member.size - start), partial(_deflate, member, start))
        for start in range(0, max(member.size, 1), PIECE)
    ]


def _deflate(member: Member, start: int) -> bytes:
    """Pieces join into one stream: each but the last ends on a byte boundary, primed with what came before."""
    behind, size = min(start, _WINDOW), min(PIECE, member.size - start)
    data = memoryview(_read(member.content, start - behind, behind + size))
    level = 0 if member.incompressible else LEVEL
    if behind and level:
        stream = zlib_ng.compressobj(level, wbits=-15, zdict=data[:behind].tobytes())
    else:
        stream = zlib_ng.compressobj(level, wbits=-15)
    last = start + size == member.size
    return stream.compress(data[behind:]) + stream.flush(zlib_ng.Z_FINISH if last else zlib_ng.Z_SYNC_FLUSH)


def _copied(wheel: BinaryIO, header: int, size: int) -> Iterator[bytes]:
    wheel.seek(header + 26)
    wheel.seek(sum(struct.unpack("<HH", wheel.read(4))), io.SEEK_CUR)  # past the name and the extra field
    for start in range(0, size, PIECE):
        yield wheel.read(min(PIECE, size - start))


def _in_order(pool: ThreadPoolExecutor, pieces: Iterable[_Piece], ahead: int) -> Iterator[bytes]:
    """Run in batches, since most files are tiny, and only so far ahead of the writer that memory stays flat."""
    running: deque[Future[list[bytes]]] = deque()
    batch: list[Callable[[], bytes]] = []
    weight = 0
    for size, work in pieces:
        batch.append(work)
        weight += size + 4096
        if weight >= _BATCH:
            running.append(pool.submit(_run_all, batch))
            batch, weight = [], 0
        if len(running) > ahead:
            yield from running.popleft().result()
    running.append(pool.submit(_run_all, batch))
    while running:
        yield from running.popleft().result()


def _run_all(batch: list[Callable[[], bytes]]) -> list[bytes]:
    return [work() for work in batch]
