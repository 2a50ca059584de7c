"""Reads each file of a distribution once: to hash it, and to learn what a binary or a header needs."""

import hashlib
import posixpath
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, NamedTuple, TypeVar

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.hip_sections import GpuCode, read_gpu_code
from rockwheel.formats.pe.base_calls import BaseCall, find_base_calls
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import Linkage, read_linkage
from rockwheel.formats.pe.numpy_abi import Numpy1Use, find_numpy1_use
from rockwheel.formats.wheels.wheel import RecordRow
from rockwheel.system.host import cores

RECORD_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
LARGE_BYTES = 1 << 20
_HEADER_SUFFIXES = (".h", ".hpp", ".hxx", ".hh", ".cuh", ".inl")
_INCLUDE = re.compile(rb'#include[ \t]*[<"]([\w./+-]{1,260})[>"]')
_MAX_THREADS = 4

Item = TypeVar("Item")


class Member(NamedTuple):
    """This holds what reading one file has shown. It is kept compact, since torch has 12,000 files."""

    path: str
    size: int
    sha256_bytes: bytes
    record_bytes: bytes
    """This is the file's hash by the algorithm that RECORD names for it."""
    header_fault: str | None = None
    """This says what is wrong with the file's ZIP header, if anything is."""
    includes: bytes = b""
    """This lists the files that a C or C++ header includes, with spaces between them."""

    @property
    def sha256(self) -> str:
        return self.sha256_bytes.hex()


@dataclass(frozen=True)
class Binary:
    """This holds what the checks need to know about one DLL, extension or program."""

    path: str
    linkage: Linkage | None
    """The linkage is None if the file's headers or tables cannot be read."""
    gpu: GpuCode
    base_calls: tuple[BaseCall, ...] = ()
    numpy1_use: Numpy1Use | None = None
    fault: str | None = None
    """This clause says why the file could not be read to its end."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_library(self) -> bool:
        """Return whether a process can load it. An imported DLL may have any suffix but `.exe`."""
        return not is_program(self.path)

    @property
    def is_extension(self) -> bool:
        return is_extension(self.path)


class Scanned(NamedTuple):
    """This is the result for one file. `binary` is None unless the file has the suffix of a binary."""

    member: Member
    binary: Binary | None


def is_library(path: str) -> bool:
    return path.lower().endswith((".dll", ".pyd"))


def is_extension(path: str) -> bool:
    return path.lower().endswith(".pyd")


def is_program(path: str) -> bool:
    return path.lower().endswith(".exe")


def read_binary(path: str, content: IO[bytes]) -> Binary:
    """Parse a binary. Damage does not raise, but is recorded in the result's `fault`."""
    linkage = None
    try:
        image = Image(content)
        linkage = read_linkage(image)
        base_calls = find_base_calls(image) if image.machine == "x64" else ()
        uses_python = any(wanted.dll.lower().startswith("python") for wanted in linkage.imports)
        numpy1_use = find_numpy1_use(image) if uses_python else None
        return Binary(path, linkage, read_gpu_code(image), base_calls, numpy1_use)
    except FormatError as error:
        return Binary(path, linkage, GpuCode(), fault=str(error))


class Scanner:
    """Reads the files of one distribution on several threads. It serves for one call of `in_parallel`."""

    def __init__(self, record: Iterable[RecordRow]) -> None:
        other_algorithms = set(RECORD_ALGORITHMS) - {"sha256"}
        self._algorithms = {row.path: row.algorithm for row in record if row.algorithm in other_algorithms}
        self._stop = threading.Event()

    def in_parallel(
        self,
        items: Collection[Item],
        size: Callable[[Item], int],
        scan_batch: Callable[[list[Item]], list[Scanned]],
    ) -> list[Scanned]:
        """Share the items out in batches, largest first. After an error or Ctrl-C, the other threads stop too."""
        large = [[item] for item in sorted(items, key=size, reverse=True) if size(item) >= LARGE_BYTES]
        # Small files are bound by the interpreter lock, so they share one thread while others inflate.
        small = [item for item in items if size(item) < LARGE_BYTES]
        batches = [*large[:1], small, *large[1:]]
        with ThreadPoolExecutor(min(_MAX_THREADS, cores())) as pool:
            try:
                return [result for results in pool.map(scan_batch, batches) for result in results]
            finally:
                self._stop.set()

    def scan(
        self,
        path: str,
        blocks: Iterable[bytes],
        parse_binary: Callable[[Iterator[bytes]], Binary],
        header_fault: str | None = None,
    ) -> Scanned:
        """Hash a file's blocks, and parse the file if it is a binary or a header.

        `parse_binary` may take the blocks as they are hashed, or leave them and read the file in its own way.
        """
        sha256 = hashlib.sha256()
        record_hash = hashlib.new(self._algorithms[path]) if path in self._algorithms else None
        size = 0

        def hashed_blocks() -> Iterator[bytes]:
            nonlocal size
            for block in blocks:
                if self._stop.is_set():
                    raise InterruptedError
                size += len(block)
                sha256.update(block)
                if record_hash:
                    record_hash.update(block)
                yield block

        is_header = path.lower().endswith(_HEADER_SUFFIXES) and "/include/" in path.lower()
        unread_blocks = hashed_blocks()
        binary = parse_binary(unread_blocks) if is_library(path) or is_program(path) else None
        includes = []
        for block in unread_blocks:
            if is_header and size <= LARGE_BYTES:
                includes += _INCLUDE.findall(block)
        digest = sha256.digest()
        record_digest = record_hash.digest() if record_hash else digest
        return Scanned(Member(path, size, digest, record_digest, header_fault, b" ".join(includes)), binary)
