"""Everything that the checks need to know about a wheel, gathered in one pass over its members."""

import base64
import hashlib
import posixpath
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple
from zipfile import ZipInfo

from rockwheel.core.errors import HostError
from rockwheel.formats import rocm_init
from rockwheel.formats.archive import MemberReader
from rockwheel.formats.base_calls import BaseCall, find_base_calls
from rockwheel.formats.bundles import GpuCode, read_gpu_code
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image, Linkage, read_linkage
from rockwheel.formats.wheel import (
    PLATFORM_MACHINES,
    Metadata,
    RecordRow,
    WheelArchive,
    WheelName,
    installed_path,
    is_folder,
    parse_fields,
    parse_name,
    reading,
)
from rockwheel.system.host import cores

RECORD_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
LIBRARY_SUFFIXES = (".dll", ".pyd")
_MAX_THREADS = 4
_MAX_HELD_BYTES = 16 << 20
_LARGE_BYTES = 1 << 20


class Member(NamedTuple):
    path: str
    installed: str
    """The path under site-packages."""
    size: int
    packed_size: int
    sha256_bytes: bytes
    record_bytes: bytes
    """The hash by the algorithm that RECORD names for this file."""
    header_fault: str | None

    @property
    def sha256(self) -> str:
        return self.sha256_bytes.hex()

    @property
    def digest(self) -> str:
        """As RECORD spells it."""
        return base64.urlsafe_b64encode(self.record_bytes).rstrip(b"=").decode()

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


@dataclass(frozen=True)
class Binary:
    member: Member
    linkage: Linkage | None
    """None where the file is not a readable PE file."""
    gpu: GpuCode
    base_calls: tuple[BaseCall, ...] = ()
    fault: str | None = None

    @property
    def is_library(self) -> bool:
        return self.member.path.lower().endswith(LIBRARY_SUFFIXES)


@dataclass(frozen=True)
class Inventory:
    path: Path
    name: WheelName
    dist_info: str
    metadata: Metadata
    wheel_fields: Mapping[str, tuple[str, ...]] | None
    record: tuple[RecordRow, ...] | None
    rocm_init: rocm_init.RocmInit | None
    members: tuple[Member, ...]
    folders: tuple[str, ...]
    binaries: tuple[Binary, ...]

    @property
    def machines(self) -> list[str]:
        """What the platform tags promise; empty for `any`."""
        platforms = {tag.platform for tag in self.name.tags}
        return sorted(machine for platform, machine in PLATFORM_MACHINES.items() if platform in platforms)

    def under(self, path: str) -> list[Member]:
        """The file at an installed path, or the files in that folder, whatever their letter case."""
        folder = path.lower().rstrip("/") + "/"
        return [member for member in self.members if f"{member.installed.lower()}/".startswith(folder)]


Memo = dict[tuple[object, ...], tuple[Member, Binary | None]]
"""What members gave, by their stored bytes. A rebuilt wheel has most of them unchanged."""


def take_inventory(path: Path, memo: Memo | None = None) -> Inventory:
    """`memo` is consulted, and left holding this wheel's members."""
    with reading(path):
        archive = WheelArchive(path)
        name, metadata, record = parse_name(path), archive.metadata(), archive.record()
        wheel_file = archive.read(f"{archive.dist_info}/WHEEL")
        unusual = set(RECORD_ALGORITHMS) - {"sha256"}
        algorithms = {row.path: row.algorithm for row in record or () if row.algorithm in unusual}
        scanned = sorted(_scan_all(archive, algorithms, memo), key=lambda pair: pair[0].path)
        return Inventory(
            path,
            name,
            archive.dist_info,
            metadata,
            None if wheel_file is None else parse_fields(wheel_file),
            record,
            find_rocm_init(archive),
            tuple(member for member, _ in scanned),
            tuple(entry.orig_filename for entry in archive.entries if is_folder(entry)),
            tuple(binary for _, binary in scanned if binary),
        )


def find_rocm_init(archive: WheelArchive) -> rocm_init.RocmInit | None:
    """The `_rocm_init.py` at the top of a package, which is where the package imports it from."""
    for name in archive.files:
        if name.endswith(rocm_init.FILE_NAME) and installed_path(name).split("/")[1:] == [
            rocm_init.FILE_NAME
        ]:
            return rocm_init.parse_rocm_init(name, archive.read(name) or b"")
    return None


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


def _scan_all(
    archive: WheelArchive, algorithms: Mapping[str, str], memo: Memo | None
) -> list[tuple[Member, Binary | None]]:
    files = sorted((entry for entry in archive.entries if not is_folder(entry)), key=lambda e: -e.file_size)
    large = [[entry] for entry in files if entry.file_size >= _LARGE_BYTES]
    # Small files are bound by the interpreter lock, so they share one thread while others inflate.
    small = sorted(files[len(large) :], key=lambda entry: entry.header_offset)
    batches = [*large[:1], small, *large[1:]]
    stop = threading.Event()

    earlier = dict(memo or {})
    if memo:
        memo.clear()

    def scan_one(file: IO[bytes], entry: ZipInfo) -> tuple[Member, Binary | None]:
        reader, algorithm = MemberReader(file, entry), algorithms.get(entry.orig_filename)
        if memo is None:
            return _scan(reader, entry, algorithm, stop)
        stated = (entry.orig_filename, entry.file_size, entry.CRC, entry.compress_type, algorithm)
        key = (*stated, reader.header_fault, reader.packed_fingerprint())
        memo[key] = earlier.get(key) or _scan(reader, entry, algorithm, stop)
        return memo[key]

    def scan(batch: Sequence[ZipInfo]) -> list[tuple[Member, Binary | None]]:
        with archive.path.open("rb", buffering=_LARGE_BYTES) as file:
            return [scan_one(file, entry) for entry in batch]

    with ThreadPoolExecutor(min(_MAX_THREADS, cores())) as pool:
        try:
            return [pair for batch in pool.map(scan, batches) for pair in batch]
        finally:
            stop.set()


def _scan(
    reader: MemberReader, entry: ZipInfo, algorithm: str | None, stop: threading.Event
) -> tuple[Member, Binary | None]:
    path = entry.orig_filename
    hashes = {name: hashlib.new(name) for name in {"sha256", algorithm or "sha256"}}

    def hashed_blocks() -> Iterator[bytes]:
        for block in reader.blocks():
            if stop.is_set():
                raise InterruptedError
            for running in hashes.values():
                running.update(block)
            yield block

    def member() -> Member:
        digests = {name: running.digest() for name, running in hashes.items()}
        sizes = entry.file_size, entry.compress_size
        return Member(
            path,
            installed_path(path),
            *sizes,
            digests["sha256"],
            digests[algorithm or "sha256"],
            reader.header_fault,
        )

    if path.lower().endswith((*LIBRARY_SUFFIXES, ".exe")):
        with spooled(hashed_blocks()) as content:
            binary = _read_binary(member(), content)
        return binary.member, binary
    for _block in hashed_blocks():
        pass
    return member(), None


def _read_binary(member: Member, content: IO[bytes]) -> Binary:
    linkage = None
    try:
        image = Image(content)
        linkage = read_linkage(image)
        calls = find_base_calls(image) if image.machine == "x64" else ()
        return Binary(member, linkage, read_gpu_code(image), calls)
    except FormatError as error:
        return Binary(member, linkage, GpuCode(), fault=str(error))
