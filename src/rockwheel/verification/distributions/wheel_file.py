"""Reads a distribution from a `.whl` file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO
from zipfile import ZipInfo

from rockwheel.formats.span import spooled
from rockwheel.formats.wheels.archive import MemberReader
from rockwheel.formats.wheels.wheel import RecordRow, WheelArchive, is_folder, parse_name, reading
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.partial_copy import LeftOutError, copy_without_code
from rockwheel.verification.distributions.scan import LARGE_BYTES, Binary, Scanned, Scanner, read_binary


class WheelFile(Distribution):
    """This distribution is a wheel. Opening it reads only its name, its list of files and its METADATA."""

    kind = "wheel"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.label = path.name
        with reading(path):
            self.archive = WheelArchive(path)
            self.name = parse_name(path)
            self.metadata = self.archive.metadata()
        self.dist_info = self.archive.dist_info
        self.files = {name: entry.file_size for name, entry in self.archive.files.items()}

    @cached_property
    def record(self) -> tuple[RecordRow, ...] | None:  # type: ignore[override]
        with reading(self.path):
            return self.archive.record()

    def reading(self) -> AbstractContextManager[None]:
        return reading(self.path)

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with (
            reading(self.path),
            self.path.open("rb") as file,
            spooled(MemberReader(file, self.archive.files[path]).blocks()) as content,
        ):
            yield content

    def _scan(self, scanner: Scanner) -> list[Scanned]:
        def scan_batch(entries: list[ZipInfo]) -> list[Scanned]:
            results = []
            with self.path.open("rb", buffering=LARGE_BYTES) as file:
                for entry in entries:
                    reader = MemberReader(file, entry)
                    parse = partial(self._parse_binary, entry)
                    results.append(
                        scanner.scan(entry.orig_filename, reader.blocks(), parse, reader.header_fault)
                    )
            return results

        entries = [entry for entry in self.archive.entries if not is_folder(entry)]
        entries.sort(key=lambda entry: entry.header_offset)
        return scanner.in_parallel(entries, lambda entry: entry.file_size, scan_batch)

    def _parse_binary(self, entry: ZipInfo, blocks: Iterator[bytes]) -> Binary:
        """Parse a binary from its blocks. If its machine code turns out to matter, unpack it a second time."""
        try:
            with copy_without_code(blocks, entry.file_size) as copy:
                return read_binary(entry.orig_filename, copy)
        except LeftOutError:
            with self.path.open("rb") as file, spooled(MemberReader(file, entry).blocks()) as copy:
                return read_binary(entry.orig_filename, copy)
