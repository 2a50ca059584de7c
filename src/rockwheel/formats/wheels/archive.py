"""ZIP archives, streamed through isal. zipfile reads only the central directory."""

import struct
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, cast

from isal import igzip_lib, isal_zlib
from xxhash import xxh3_128

from rockwheel.formats.errors import FormatError
from rockwheel.formats.span import Span

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 64 << 30
MAX_DIRECTORY_BYTES = 128 << 20

# isal's stubs declare its exception as an instance.
IsalError = cast(type[Exception], igzip_lib.IsalError)

_BLOCK = 1 << 20
_READ_AHEAD_FROM = 64 << 20
_LONGEST_DESCRIPTOR = 24
_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_ENCRYPTED, _SIZES_FOLLOW_DATA, _UTF8_NAME = 0x1, 0x8, 0x800
_ZIP64_FIELD, _SEE_ZIP64 = 0x1, 0xFFFF_FFFF


def list_members(path: Path) -> list[zipfile.ZipInfo]:
    """Every entry, folders too. Use `orig_filename`: `filename` is tidied in ways that depend on the host."""
    with path.open("rb") as file:
        count, size = _stated_directory(Span.of(file))
        _refuse_too_many(count)
        if size > MAX_DIRECTORY_BYTES:
            raise FormatError(f"its central directory passes the limit of {MAX_DIRECTORY_BYTES >> 20} MiB")
        try:
            members = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, struct.error) as error:
            raise FormatError(f"it is not a valid ZIP archive ({error})") from error
    _refuse_too_many(len(members))
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise FormatError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    if sum(member.compress_size for member in members) > path.stat().st_size:
        raise FormatError("its members overlap")
    return members


def unlisted_entry(path: Path, members: Sequence[zipfile.ZipInfo]) -> int | None:
    """The offset of an entry that the central directory leaves out. An installer that streams would see it."""
    with path.open("rb", buffering=_BLOCK) as file:
        end = 0
        for member in sorted(members, key=lambda member: member.header_offset):
            header = member.header_offset
            if header - end > _LONGEST_DESCRIPTOR or (header and not end):
                return end
            file.seek(header + _LOCAL_HEADER.size - 4)
            name_size, extra_size = struct.unpack("<HH", file.read(4).ljust(4, b"\0"))
            end = header + _LOCAL_HEADER.size + name_size + extra_size + member.compress_size
        file.seek(end)
        return None if b"PK\1\2" in file.read(_LONGEST_DESCRIPTOR + 4) else end


def _refuse_too_many(count: int) -> None:
    if count > MAX_MEMBERS:
        raise FormatError(f"it has {count:,} members, and the limit is {MAX_MEMBERS:,}")


def _stated_directory(whole: Span) -> tuple[int, int]:
    """The count of entries and the size of their table, known before the table is read."""
    tail = whole.read_up_to(max(0, whole.size - (1 << 17)), 1 << 17)
    end = tail.rfind(b"PK\5\6")
    if end < 0 or end + 22 > len(tail):
        raise FormatError("it is not a ZIP archive, or its end is cut off")
    zip64_end = end - 20 - 56
    if zip64_end >= 0 and tail.startswith(b"PK\6\6", zip64_end):
        return struct.unpack_from("<32xQQ", tail, zip64_end)
    return struct.unpack_from("<10xHI", tail, end)


class MemberReader:
    """One pass over one member."""

    def __init__(self, file: IO[bytes], member: zipfile.ZipInfo) -> None:
        self._file, self._member = file, member
        if not 0 <= member.header_offset < 1 << 62:
            raise self._damaged("it lies outside the archive")
        file.seek(member.header_offset)
        signature, flags, method, crc, packed, size, name_size, extra_size = _LOCAL_HEADER.unpack(
            self._read(_LOCAL_HEADER.size)
        )
        rest = self._read(name_size + extra_size)
        raw, extra = rest[:name_size], rest[name_size:]
        name = raw.decode("utf-8" if flags & _UTF8_NAME or raw.isascii() else "cp437", "replace")
        if signature != b"PK\3\4" or name != member.orig_filename:
            raise self._damaged("its header is not where the central directory says")
        if flags & _ENCRYPTED or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{name} is encrypted, or packed by another method than deflate")
        self.header_fault: str | None = None
        """Why an installer that streams the archive, and so trusts this header, would refuse it."""
        if method != member.compress_type:
            self.header_fault = "names another compression method than the central directory"
        elif not flags & _SIZES_FOLLOW_DATA and (
            extra or (crc, size, packed) != (member.CRC, member.file_size, member.compress_size)
        ):
            self.header_fault = self._size_fault(crc, (size, packed), extra)

    def blocks(self) -> Iterator[bytes]:
        size = crc = 0
        stored = self._member.compress_type == zipfile.ZIP_STORED
        blocks = self._packed_blocks() if stored else self._inflated_blocks()
        for block in _read_ahead(blocks) if self._member.file_size >= _READ_AHEAD_FROM else blocks:
            size += len(block)
            if size > self._member.file_size:
                raise self._damaged("it is larger than it says")
            crc = isal_zlib.crc32(block, crc)
            yield block
        if (size, crc) != (self._member.file_size, self._member.CRC):
            raise self._damaged("its size or checksum is wrong")

    def packed_fingerprint(self, salt: bytes) -> bytes:
        """Of the bytes as they are stored. It leaves the reader where it was."""
        start, digest = self._file.tell(), xxh3_128(salt)
        for block in self._packed_blocks():
            digest.update(block)
        self._file.seek(start)
        return digest.digest()

    def _packed_blocks(self) -> Iterator[bytes]:
        for left in range(self._member.compress_size, 0, -_BLOCK):
            yield self._read(min(left, _BLOCK))

    def _inflated_blocks(self) -> Iterator[bytes]:
        inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)
        try:
            for packed in self._packed_blocks():
                yield inflater.decompress(packed, _BLOCK)
                while not inflater.eof and not inflater.needs_input:
                    yield inflater.decompress(b"", _BLOCK)
            # Output can still be pending when the last input has been taken.
            while not inflater.eof and (block := inflater.decompress(b"", _BLOCK)):
                yield block
        except (IsalError, EOFError) as error:
            raise self._damaged("it does not inflate") from error

    def _size_fault(self, crc: int, sizes: tuple[int, int], extra: bytes) -> str | None:
        true_sizes = (self._member.file_size, self._member.compress_size)
        deferred = [true for stated, true in zip(sizes, true_sizes, strict=True) if stated == _SEE_ZIP64]
        fields = list(_zip64_fields(extra))
        if fields or deferred:
            valid = ([struct.pack(f"<{len(values)}Q", *values)] for values in (deferred, true_sizes))
            if fields not in valid:
                return "has a ZIP64 field that does not hold its sizes"
        agree = all(stated in (true, _SEE_ZIP64) for stated, true in zip(sizes, true_sizes, strict=True))
        return None if agree and crc == self._member.CRC else "disagrees with the central directory"

    def _read(self, size: int) -> bytes:
        content = self._file.read(size)
        if len(content) < size:
            raise self._damaged("it is cut short")
        return content

    def _damaged(self, how: str) -> FormatError:
        return FormatError(f"its member {self._member.orig_filename} is damaged: {how}")


def _read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """One DLL is most of a torch wheel, so it is inflated on one core while another hashes it."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, blocks, None) for _ in range(4))
        while (block := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, blocks, None))
            yield block


def _zip64_fields(extra: bytes) -> Iterator[bytes]:
    offset = 0
    while offset + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, offset)
        offset += 4 + size
        if kind == _ZIP64_FIELD:
            yield extra[offset - size : offset]
