"""A distribution in a `.whl` file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO
from zipfile import ZipInfo

from rockwheel.formats.span import spooled
from rockwheel.formats.wheels.archive import MemberReader
from rockwheel.formats.wheels.wheel import RecordRow, WheelArchive, is_folder, parse_name, reading
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import LARGE_BYTES, Scanned, Scanner


class WheelFile(Distribution):
    kind = "wheel"

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        super().__init__()
        self.path, self.label, self._cache = path, path.name, cache
        with reading(path):
            self.archive = WheelArchive(path)
            self.name, self.metadata = parse_name(path), self.archive.metadata()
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
        earlier: dict[bytes, Scanned] = {}
        kept: dict[bytes, Scanned] = {}

        def scan_one(file: IO[bytes], entry: ZipInfo) -> Scanned:
            reader, path = MemberReader(file, entry), entry.orig_filename
            if self._cache is None:
                return scanner.scan(path, reader.blocks(), reader.header_fault)
            stated = (path, entry.file_size, entry.CRC, entry.compress_type, scanner.algorithms.get(path))
            key = reader.packed_fingerprint(ascii((stated, reader.header_fault)).encode())
            kept[key] = earlier.get(key) or scanner.scan(path, reader.blocks(), reader.header_fault)
            return kept[key]

        def scan(batch: list[ZipInfo]) -> list[Scanned]:
            with self.path.open("rb", buffering=LARGE_BYTES) as file:
                return [scan_one(file, entry) for entry in batch]

        if self._cache:
            from rockwheel.verification import content_cache  # a plain verify does not wait for pydantic

            earlier = content_cache.load(self._cache)
        entries = [entry for entry in self.archive.entries if not is_folder(entry)]
        entries.sort(key=lambda entry: entry.header_offset)
        scanned = scanner.in_parallel(entries, lambda entry: entry.file_size, scan)
        if self._cache and kept.keys() != earlier.keys():
            content_cache.save(self._cache, kept)
        return scanned
