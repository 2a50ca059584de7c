"""Reads ZIP archives that nobody has vouched for, in bounded time and memory.

zipfile parses only the central directory. The members are streamed here, because zlib-ng inflates faster
and because `verify` needs to know what each member's local header says.
"""

import struct
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

from zlib_ng import zlib_ng

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import Span
from rockwheel.formats.wheels.zip_writer import SEE_ZIP64, UTF8_NAME, ZIP64_FIELD

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 64 << 30
MAX_DIRECTORY_BYTES = 128 << 20

_BLOCK = 1 << 20
_DEFLATED_BLOCK = 1 << 18  # This inflates to about one block, so that little input is left over and copied.
_READ_AHEAD_FROM = 64 << 20
_BLOCKS_READ_AHEAD = 4
_LONGEST_DATA_DESCRIPTOR = 24
_LONGEST_END_OF_ARCHIVE = 1 << 17
_END_RECORD_SIZE, _ZIP64_LOCATOR_SIZE, _ZIP64_END_RECORD_SIZE = 22, 20, 56
_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_ENCRYPTED, _SIZES_FOLLOW_DATA = 0x1, 0x8


def list_members(path: Path) -> list[zipfile.ZipInfo]:
    """Return every entry of the archive, folders included, after checking the archive against the limits.

    Use an entry's `orig_filename`, because zipfile tidies `filename` in ways that depend on the host.
    """
    with path.open("rb") as file:
        whole_file = Span.of(file)
        stated_count, directory_size = _stated_directory(whole_file)
        _refuse_too_many(stated_count)
        if directory_size > MAX_DIRECTORY_BYTES:
            raise FormatError(f"its central directory passes the limit of {MAX_DIRECTORY_BYTES >> 20} MiB")
        try:
            members = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error) as error:
            raise FormatError(f"it is not a valid ZIP archive ({error})") from error
    _refuse_too_many(len(members))
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise FormatError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    if sum(member.compress_size for member in members) > whole_file.size:
        raise FormatError("its members overlap")
    for member in members:
        if not 0 <= member.header_offset < whole_file.size:
            raise _damaged(member, "it lies outside the archive")
    return members


def unlisted_entry(path: Path, members: Sequence[zipfile.ZipInfo]) -> int | None:
    """Return the offset of data that the central directory leaves out, or None if there is no such gap.

    An installer that streams the archive would take that data for one more member.
    """
    with path.open("rb", buffering=_BLOCK) as file:
        previous_end = 0
        for member in sorted(members, key=lambda member: member.header_offset):
            allowed_gap = _LONGEST_DATA_DESCRIPTOR if previous_end else 0
            if member.header_offset - previous_end > allowed_gap:
                return previous_end
            previous_end = data_offset(file, member.header_offset) + member.compress_size
        file.seek(previous_end)
        directory_follows = b"PK\1\2" in file.read(_LONGEST_DATA_DESCRIPTOR + 4)
        return None if directory_follows else previous_end


def data_offset(file: IO[bytes], header_offset: int) -> int:
    """Return where a member's data begins: after its local header, its name and its extra field."""
    file.seek(header_offset + _LOCAL_HEADER.size - 4)
    name_size, extra_size = struct.unpack("<HH", file.read(4).ljust(4, b"\0"))
    return int(header_offset + _LOCAL_HEADER.size + name_size + extra_size)


def _refuse_too_many(count: int) -> None:
    if count > MAX_MEMBERS:
        raise FormatError(f"it has {count:,} members, and the limit is {MAX_MEMBERS:,}")


def _stated_directory(archive: Span) -> tuple[int, int]:
    """Return the number of entries and the size of the central directory, without reading the directory."""
    tail = archive.read_up_to(max(0, archive.size - _LONGEST_END_OF_ARCHIVE), _LONGEST_END_OF_ARCHIVE)
    end_record = tail.rfind(b"PK\5\6")
    if end_record < 0 or end_record + _END_RECORD_SIZE > len(tail):
        raise FormatError("it is not a ZIP archive, or its end is cut off")
    zip64_end_record = end_record - _ZIP64_LOCATOR_SIZE - _ZIP64_END_RECORD_SIZE
    if zip64_end_record >= 0 and tail.startswith(b"PK\6\6", zip64_end_record):
        return struct.unpack_from("<32xQQ", tail, zip64_end_record)
    return struct.unpack_from("<10xHI", tail, end_record)


def _damaged(member: zipfile.ZipInfo, how: str) -> FormatError:
    return FormatError(f"its member {member.orig_filename} is damaged: {how}")


class _LocalHeader(NamedTuple):
    """The header that precedes a member's data. It repeats much of the member's central directory entry."""

    signature: bytes
    flags: int
    method: int
    crc: int
    compressed_size: int
    size: int
    name_size: int
    extra_size: int


class MemberReader:
    """Reads one member of an open archive, once, from its start to its end.

    `header_fault` is None for a sound member. Otherwise it says why an installer that streams the
    archive, and so trusts the local header, would refuse the member.
    """

    def __init__(self, file: IO[bytes], member: zipfile.ZipInfo) -> None:
        self._file = file
        self._member = member
        file.seek(member.header_offset)
        header = _LocalHeader._make(_LOCAL_HEADER.unpack(self._read(_LOCAL_HEADER.size)))
        raw_name = self._read(header.name_size)
        extra_field = self._read(header.extra_size)
        is_utf8 = header.flags & UTF8_NAME or raw_name.isascii()
        name = raw_name.decode("utf-8" if is_utf8 else "cp437", "replace")
        if header.signature != b"PK\3\4" or name != member.orig_filename:
            raise _damaged(member, "its header is not where the central directory says")
        if header.flags & _ENCRYPTED or member.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise FormatError(f"{name} is encrypted, or packed by another method than deflate")
        self.header_fault = _header_fault(header, extra_field, member)

    def blocks(self) -> Iterator[bytes]:
        """Yield the member's content, and raise FormatError if its size or checksum turns out wrong."""
        member = self._member
        is_stored = member.compress_type == zipfile.ZIP_STORED
        blocks = self._stored_blocks(_BLOCK) if is_stored else self._inflated_blocks()
        if member.file_size >= _READ_AHEAD_FROM:
            blocks = _read_ahead(blocks)
        size = crc = 0
        for block in blocks:
            size += len(block)
            if size > member.file_size:
                raise _damaged(member, "it is larger than it says")
            crc = zlib_ng.crc32(block, crc)
            yield block
        if (size, crc) != (member.file_size, member.CRC):
            raise _damaged(member, "its size or checksum is wrong")

    def _stored_blocks(self, size: int) -> Iterator[bytes]:
        """Yield the member's bytes as they lie in the archive."""
        for remaining in range(self._member.compress_size, 0, -size):
            yield self._read(min(remaining, size))

    def _inflated_blocks(self) -> Iterator[bytes]:
        """Yield the inflated content in blocks of bounded size, however well it was compressed."""
        inflater = zlib_ng.decompressobj(wbits=-zlib_ng.MAX_WBITS)
        try:
            for compressed in self._stored_blocks(_DEFLATED_BLOCK):
                if inflater.eof:
                    raise _damaged(self._member, "more data follows the end of its deflate stream")
                while not inflater.eof:
                    block = inflater.decompress(compressed, _BLOCK)
                    compressed = inflater.unconsumed_tail
                    if not (block or compressed):
                        break
                    yield block
        except zlib_ng.error as error:  # type: ignore[misc]  # Its stub declares an instance.
            raise _damaged(self._member, "it does not inflate") from error

    def _read(self, size: int) -> bytes:
        content = self._file.read(size)
        if len(content) < size:
            raise _damaged(self._member, "it is cut short")
        return content


def _header_fault(header: _LocalHeader, extra_field: bytes, member: zipfile.ZipInfo) -> str | None:
    """Return how a local header contradicts the central directory, as a predicate, or None if it does not."""
    if header.method != member.compress_type:
        return "names another compression method than the central directory"
    if header.flags & _SIZES_FOLLOW_DATA:
        return None

    true_sizes = [member.file_size, member.compress_size]
    stated_and_true = list(zip((header.size, header.compressed_size), true_sizes, strict=True))
    sizes_left_to_zip64 = [true for stated, true in stated_and_true if stated == SEE_ZIP64]
    zip64_fields = list(_zip64_fields(extra_field))
    if zip64_fields or sizes_left_to_zip64:
        # There must be exactly one field. It holds the sizes that the header left out, or else both sizes.
        valid_fields = [struct.pack(f"<{len(sizes)}Q", *sizes) for sizes in (sizes_left_to_zip64, true_sizes)]
        if len(zip64_fields) != 1 or zip64_fields[0] not in valid_fields:
            return "has a ZIP64 field that does not hold its sizes"

    sizes_agree = all(stated in (true, SEE_ZIP64) for stated, true in stated_and_true)
    if not sizes_agree or header.crc != member.CRC:
        return "disagrees with the central directory"
    return None


def _zip64_fields(extra_field: bytes) -> Iterator[bytes]:
    """Yield the content of each ZIP64 record in a header's extra field."""
    offset = 0
    while offset + 4 <= len(extra_field):
        kind, size = struct.unpack_from("<HH", extra_field, offset)
        offset += 4
        if kind == ZIP64_FIELD:
            yield extra_field[offset : offset + size]
        offset += size


def _read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the same blocks, but produce them in another thread.

    One DLL is most of a torch wheel, so it pays to inflate it on one core while the caller hashes it.
    """
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, blocks, None) for _ in range(_BLOCKS_READ_AHEAD))
        while (block := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, blocks, None))
            yield block
