"""Reads the distributions whose files lie on disk: an installed one, and a plain folder of DLLs."""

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
from rockwheel.verification.distributions.scan import LARGE_BYTES, Scanned, Scanner, is_library, read_binary

_NO_METADATA = Metadata("", "", (), b"")
_NO_VERSION = Version("0")


class _OnDisk(Distribution):
    """This distribution's paths are relative to the folder `root`."""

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
        with self.reading(), open(self._full_path(path), "rb") as file:  # noqa: PTH123
            yield file

    @cached_property
    def _long_root(self) -> str:
        return str(any_length(self.root))

    def _full_path(self, path: str) -> str:
        """Return a name for the file that works beyond Windows' limit on the length of paths.

        It is a string, because making a Path for each of torch's 12,000 files costs as much as hashing them.
        """
        if "./" in path or "//" in path:  # Windows does not tidy a long path
            return str(any_length(self.root / os.path.normpath(path)))
        return f"{self._long_root}/{path}".replace("/", os.sep)

    def _file_sizes(self, paths: Iterable[str]) -> dict[str, int]:
        """Return the size of each path that is a file, and leave out the others."""
        sizes = {}
        for path in paths:
            try:
                status = os.stat(self._full_path(path))  # noqa: PTH116
            except PermissionError:
                raise
            except (OSError, ValueError):  # it is absent, or no file can have such a name
                continue
            if stat.S_ISREG(status.st_mode):
                sizes[path] = status.st_size
        return sizes

    def _scan(self, scanner: Scanner) -> list[Scanned]:
        def scan_batch(paths: list[str]) -> list[Scanned]:
            return [scan_file(path) for path in paths]

        def scan_file(path: str) -> Scanned:
            with open(self._full_path(path), "rb") as file:  # noqa: PTH123
                return scanner.scan(path, _blocks(file, self.files[path]), lambda _: read_binary(path, file))

        return scanner.in_parallel(self.files, lambda path: self.files[path], scan_batch)


class Folder(_OnDisk):
    """This distribution is a plain folder with no metadata. Unless it is recursive, it holds only its top DLLs."""

    kind = "folder"

    def __init__(self, path: Path, *, recursive: bool = True, root: Path | None = None) -> None:
        super().__init__()
        self.path = path
        self.root = root or path
        self.label = path.resolve().name
        self.metadata = _NO_METADATA
        self.name = WheelName("", _NO_VERSION, frozenset())
        with self.reading():
            entries = path.rglob("*") if recursive else path.glob("*.[dD][lL][lL]")
            self.files = self._file_sizes(
                sorted(entry.relative_to(self.root).as_posix() for entry in entries)
            )


class UnlistedPackage(Folder):
    """This distribution is a package in site-packages that no RECORD lists."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, root=path.parent)
        self.name = WheelName(canonicalize_name(path.name), _NO_VERSION, frozenset())


class InstalledDistribution(_OnDisk):
    """This distribution is a `.dist-info` or `.egg-info` folder, with the files that its RECORD lists."""

    kind = "installed"

    def __init__(self, info_folder: Path) -> None:
        super().__init__()
        self.path = info_folder
        self.root = info_folder.parent
        self.dist_info = info_folder.name
        self.metadata = _NO_METADATA
        self.damage: str | None = None
        """This says what is wrong with the folder. Raising an error would hide the rest of the environment."""
        self.strays: list[str] = []
        """These binaries lie among its own, though no RECORD lists them."""

        tags: frozenset[Tag] = frozenset()
        try:
            self.metadata = parse_metadata(self._read_info("METADATA") or self._read_info("PKG-INFO"))
            tag_lines = parse_fields(self._read_info("WHEEL")).get("tag", ())
            tags = frozenset(tag for line in tag_lines for tag in parse_tag(line))
            self.record = parse_record(self._read_info("RECORD", MAX_TEXT_BYTES).replace(b"\\", b"/")) or None
        except (OSError, ValueError) as error:
            self.damage = f"cannot be read: {error}"
        if info_folder.name.startswith("~"):
            self.damage = "is left from an install or uninstall that pip did not finish"
            self.record = None

        name, version = self._name_and_version()
        self.name = WheelName(canonicalize_name(name), version, tags)
        self.label = f"{name} {version}"
        with self.reading():
            # Bytecode is left out, since Python writes it again whenever it likes.
            listed = (row.path for row in self.record or () if "__pycache__/" not in row.path)
            self.files = self._file_sizes(listed)

    def adopt_strays(self, owned: set[str]) -> None:
        """Add to `files` and `strays` each library that lies beside this distribution's and is in no RECORD.

        Windows loads such a library all the same. `owned` holds the lower-case paths of every distribution's
        files, and the adopted paths are added to it.
        """
        folders = {posixpath.dirname(path) for path in self.files if is_library(path)}
        with self.reading():
            for folder in sorted(folders):
                if not folder or folder.startswith(".."):  # all distributions share those folders
                    continue
                paths = (f"{folder}/{entry.name}" for entry in sorted((self.root / folder).iterdir()))
                strays = [path for path in paths if is_library(path) and path.lower() not in owned]
                self.files = {**self.files, **self._file_sizes(strays)}
                self.strays += strays
                owned.update(path.lower() for path in strays)

    def _name_and_version(self) -> tuple[str, Version]:
        """Return what the metadata states, or else what the folder's name says."""
        name_in_folder, _, rest = self.path.stem.partition("-")
        try:
            version = Version(self.metadata.version or rest.partition("-")[0])
        except InvalidVersion:
            version = _NO_VERSION
        return self.metadata.name or name_in_folder, version

    def _read_info(self, name: str, limit: int = MAX_METADATA_BYTES) -> bytes:
        """Read a file of the metadata folder. An absent file reads as empty."""
        path = self.path / name
        if not path.is_file():
            return b""
        refuse_above(limit, name, path.stat().st_size)
        return path.read_bytes()


def _blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Read a file of known size. Asking for no more than it holds keeps the buffers of small files small."""
    file.seek(0)  # A binary has been parsed from it by now.
    for bytes_left in range(size, 0, -LARGE_BYTES):
        yield file.read(min(bytes_left, LARGE_BYTES))
