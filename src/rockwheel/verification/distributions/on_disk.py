"""Distributions whose files lie on disk: an installed one, and a plain folder of DLLs."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.wheel import (
    MAX_METADATA_BYTES,
    MAX_TEXT_BYTES,
    Metadata,
    WheelName,
    parse_fields,
    parse_metadata,
    parse_record,
    refuse_above,
)
from rockwheel.system.files import any_length
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import LARGE_BYTES, LIBRARY_SUFFIXES, Scanned, Scanner

_NO_METADATA = Metadata("", "", (), b"")


class _OnDisk(Distribution):
    root: Path

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, FormatError) as error:
            fix = "Check that you may read it, and that no installer is running."
            raise UsageError(f"Cannot read {self.path}: {error}.", fix) from error

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self.reading(), open(self._place(path), "rb") as file:  # noqa: PTH123
            yield file

    @cached_property
    def _long_root(self) -> str:
        return str(any_length(self.root))

    def _place(self, path: str) -> str:
        """A string: making a Path for each of torch's 12,000 files costs as much as hashing them."""
        if "./" in path or "//" in path:  # Windows does not tidy a long path
            return str(any_length(self.root / os.path.normpath(path)))
        return f"{self._long_root}/{path}".replace("/", os.sep)

    def _sizes(self, paths: Iterable[str]) -> dict[str, int]:
        """Of those that are files."""
        sizes = {}
        for path in paths:
            try:
                status = os.stat(self._place(path))  # noqa: PTH116
            except PermissionError:
                raise
            except (OSError, ValueError):  # absent, or a name that no file can have
                continue
            if stat.S_ISREG(status.st_mode):
                sizes[path] = status.st_size
        return sizes

    def _scan(self, scanner: Scanner) -> list[Scanned]:
        def scan_one(path: str) -> Scanned:
            with open(self._place(path), "rb", buffering=0) as file:  # noqa: PTH123
                size = self.files[path]
                blocks = (file.read(min(left, LARGE_BYTES)) for left in range(size, 0, -LARGE_BYTES))
                return scanner.scan(path, blocks, spool=False)

        return scanner.in_parallel(self.files, self.files.__getitem__, lambda paths: [*map(scan_one, paths)])


class Folder(_OnDisk):
    kind = "folder"

    def __init__(self, path: Path, *, recursive: bool = True, root: Path | None = None) -> None:
        super().__init__()
        self.path, self.root = path, root or path
        self.label, self.metadata = path.resolve().name, _NO_METADATA
        self.name = WheelName("", Version("0"), frozenset())
        with self.reading():
            found = path.rglob("*") if recursive else path.glob("*.[dD][lL][lL]")
            self.files = self._sizes(sorted(each.relative_to(self.root).as_posix() for each in found))


class UnlistedPackage(Folder):
    """A package in site-packages that no RECORD lists."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, root=path.parent)
        self.name = WheelName(canonicalize_name(path.name), self.name.version, frozenset())


class InstalledDistribution(_OnDisk):
    kind = "installed"

    def __init__(self, info: Path) -> None:
        super().__init__()
        self.path, self.root, self.dist_info = info, info.parent, info.name
        self.metadata = _NO_METADATA
        self.damage: str | None = None
        """What is wrong with its metadata folder. One such folder must not hide the rest of the environment."""
        self.strays: list[str] = []
        tags: frozenset[Tag] = frozenset()
        try:
            self.metadata = parse_metadata(self._info("METADATA") or self._info("PKG-INFO"))
            lines = parse_fields(self._info("WHEEL")).get("tag", ())
            tags = frozenset(tag for line in lines for tag in parse_tag(line))
            self.record = parse_record(self._info("RECORD", MAX_TEXT_BYTES).replace(b"\\", b"/")) or None
        except (OSError, ValueError) as error:
            self.damage = f"cannot be read: {error}"
        if info.name.startswith("~"):
            self.damage, self.record = "is left from an install or uninstall that pip did not finish", None
        name, _, version = info.stem.partition("-")
        try:
            parsed = Version(self.metadata.version or version.partition("-")[0])
        except InvalidVersion:
            parsed = Version("0")
        self.name = WheelName(canonicalize_name(self.metadata.name or name), parsed, tags)
        self.label = f"{self.metadata.name or name} {parsed}"
        with self.reading():
            # Python writes bytecode again as it pleases.
            self.files = self._sizes(row.path for row in self.record or () if "__pycache__/" not in row.path)

    def adopt_strays(self, owned: set[str]) -> None:
        """Take in the binaries that lie among its own and that no RECORD lists. Windows loads them all the same."""
        with self.reading():
            for folder in sorted({posixpath.dirname(path) for path in self.files if _is_library(path)}):
                if folder and not folder.startswith(".."):
                    paths = (f"{folder}/{each.name}" for each in sorted((self.root / folder).iterdir()))
                    strays = [path for path in paths if _is_library(path) and path.lower() not in owned]
                    self.files = {**self.files, **self._sizes(strays)}
                    self.strays += strays
                    owned.update(map(str.lower, strays))

    def _info(self, name: str, limit: int = MAX_METADATA_BYTES) -> bytes:
        path = self.path / name
        if not path.is_file():
            return b""
        refuse_above(limit, name, path.stat().st_size)
        return path.read_bytes()


def _is_library(path: str) -> bool:
    return path.lower().endswith(LIBRARY_SUFFIXES)
