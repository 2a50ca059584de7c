"""The one pass over a distribution's files: their hashes, and what its binaries and headers need."""

import hashlib
import posixpath
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import IO, NamedTuple, TypeVar

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.hip_sections import GpuCode, read_gpu_code
from rockwheel.formats.pe.base_calls import BaseCall, find_base_calls
from rockwheel.formats.pe.image import Image, Linkage, read_linkage
from rockwheel.formats.pe.without_code import CodeNeededError, spooled_without_code
from rockwheel.formats.wheels.wheel import RecordRow
from rockwheel.system.host import cores

RECORD_ALGORITHMS = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
LIBRARY_SUFFIXES = (".dll", ".pyd")
LARGE_BYTES = 1 << 20
_HEADER_SUFFIXES = (".h", ".hpp", ".hxx", ".hh", ".cuh", ".inl")
_INCLUDE = re.compile(rb'#include[ \t]*[<"]([\w./+-]{1,260})[>"]')
_MAX_THREADS = 4

Item = TypeVar("Item")


class Member(NamedTuple):
    path: str
    size: int
    sha256_bytes: bytes
    record_bytes: bytes
    """The hash by the algorithm that RECORD names for this file."""
    header_fault: str | None = None
    """What is wrong with its ZIP header."""
    includes: bytes = b""
    """For a C or C++ header, the names that it includes, with spaces between them."""

    @property
    def sha256(self) -> str:
        return self.sha256_bytes.hex()


@dataclass(frozen=True)
class Binary:
    path: str
    linkage: Linkage | None
    """None where the file is not a readable PE file."""
    gpu: GpuCode
    base_calls: tuple[BaseCall, ...] = ()
    fault: str | None = None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_library(self) -> bool:
        return not self.path.lower().endswith(".exe")

    @property
    def is_extension(self) -> bool:
        return self.path.lower().endswith(".pyd")


Scanned = tuple[Member, Binary | None]


def read_binary(path: str, content: IO[bytes]) -> Binary:
    linkage = None
    try:
        image = Image(content)
        linkage = read_linkage(image)
        calls = find_base_calls(image) if image.machine == "x64" else ()
        return Binary(path, linkage, read_gpu_code(image), calls)
    except FormatError as error:
        return Binary(path, linkage, GpuCode(), fault=str(error))


class Scanner:
    def __init__(
        self, record: Iterable[RecordRow], open_whole: Callable[[str], AbstractContextManager[IO[bytes]]]
    ) -> None:
        self._open = open_whole
        unusual = set(RECORD_ALGORITHMS) - {"sha256"}
        self.algorithms = {row.path: row.algorithm for row in record if row.algorithm in unusual}
        """For the files that RECORD does not hash with sha256."""
        self._stop = threading.Event()

    def in_parallel(
        self,
        items: Collection[Item],
        size: Callable[[Item], int],
        scan: Callable[[list[Item]], list[Scanned]],
    ) -> list[Scanned]:
        large = [[item] for item in sorted(items, key=size, reverse=True) if size(item) >= LARGE_BYTES]
        # Small files are bound by the interpreter lock, so they share one thread while others inflate.
        small = [item for item in items if size(item) < LARGE_BYTES]
        with ThreadPoolExecutor(min(_MAX_THREADS, cores())) as pool:
            try:
                return [each for batch in pool.map(scan, [*large[:1], small, *large[1:]]) for each in batch]
            finally:
                self._stop.set()

    def scan(
        self, path: str, blocks: Iterable[bytes], header_fault: str | None = None, *, spool: bool = True
    ) -> Scanned:
        sha256 = hashlib.sha256()
        other = hashlib.new(self.algorithms[path]) if path in self.algorithms else None
        size = 0

        def hashed() -> Iterator[bytes]:
            nonlocal size
            for block in blocks:
                if self._stop.is_set():
                    raise InterruptedError
                size += len(block)
                sha256.update(block)
                if other:
                    other.update(block)
                yield block

        lowered, binary, includes = path.lower(), None, []
        is_header = lowered.endswith(_HEADER_SUFFIXES) and "/include/" in lowered
        is_binary = lowered.endswith((*LIBRARY_SUFFIXES, ".exe"))
        if is_binary and spool:
            with suppress(CodeNeededError), spooled_without_code(hashed()) as content:
                binary = read_binary(path, content)
        else:
            for block in hashed():
                if is_header and size <= LARGE_BYTES:
                    includes += _INCLUDE.findall(block)
        if is_binary and binary is None:
            with self._open(path) as content:
                binary = read_binary(path, content)
        digest = sha256.digest()
        listed = other.digest() if other else digest
        return Member(path, size, digest, listed, header_fault, b" ".join(includes)), binary
