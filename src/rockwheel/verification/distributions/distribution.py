"""Defines the one view that the checks have of a wheel, an installed distribution or a folder of DLLs."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import IO, ClassVar, Literal

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import Linkage, read_linkage
from rockwheel.formats.sources import rocm_init
from rockwheel.formats.span import Span
from rockwheel.formats.wheels.wheel import (
    MAX_TEXT_BYTES,
    PLATFORM_MACHINES,
    Metadata,
    RecordRow,
    WheelName,
    installed_path,
    refuse_above,
)
from rockwheel.verification.distributions.python_code import PythonCode
from rockwheel.verification.distributions.scan import (
    LARGE_BYTES,
    Binary,
    Member,
    Scanned,
    Scanner,
    is_extension,
    is_library,
    read_binary,
)


class Distribution(ABC):
    """A distribution is a set of files with a name and metadata. Each file is read when it is first needed.

    A "path" is a file's name in the wheel or in RECORD. An "installed path" is where it lies under site-packages.
    The two differ only for files in a wheel's `.data` folder.
    """

    kind: ClassVar[Literal["wheel", "installed", "folder"]]
    path: Path
    """This is the wheel, the installed `.dist-info` folder, or the plain folder."""
    label: str
    """Messages call the distribution by this text."""
    name: WheelName
    metadata: Metadata
    files: Mapping[str, int]
    """This maps each path, with forward slashes, to the file's size."""
    dist_info: str = ""
    record: tuple[RecordRow, ...] | None = None

    def __init__(self) -> None:
        self._members: dict[str, Member] | None = None
        self._binaries: dict[str, Binary] = {}
        self._linkages: dict[str, Linkage | None] = {}

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Open one of `files` as a seekable file."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Return a context that turns a failure to read this distribution into an error for the user."""

    @abstractmethod
    def _scan(self, scanner: Scanner) -> list[Scanned]:
        """Pass every file through the scanner."""

    @property
    def project(self) -> str:
        """Return the project's name in its normal form, such as `rocm-sdk-core`."""
        return self.name.name

    def read(self, path: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        """Return a file's content. A file above the limit is an error for the user."""
        with self.reading():
            refuse_above(limit, path, self.files[path])
        with self.open(path) as file:
            file.seek(0)
            return file.read()

    def locate(self, installed: str) -> str | None:
        """Return the path of the file with this installed path. Letter case is ignored, as on Windows."""
        return self._by_installed_path.get(installed.lower())

    def named(self, name: str) -> list[str]:
        """Return the paths of the files with this name, in any folder and letter case."""
        return self._by_name.get(name.lower(), [])

    def under(self, installed: str) -> list[str]:
        """Return the file at this installed path, or all the files below it if it is a folder."""
        if path := self.locate(installed):
            return [path]
        folder = installed.lower().rstrip("/") + "/"
        return [path for key, path in self._by_installed_path.items() if key.startswith(folder)]

    def scan(self) -> dict[str, Member]:
        """Read and hash every file, unless that has been done. Return the results by path."""
        if self._members is None:
            with self.reading():
                results = self._scan(Scanner(self.record or ()))
            results.sort(key=lambda result: result.member.path)
            self._binaries |= {binary.path: binary for _, binary in results if binary}
            self._members = {member.path: member for member, _ in results}
        return self._members

    @property
    def members(self) -> dict[str, Member]:
        return self.scan()

    @property
    def is_scanned(self) -> bool:
        """Return whether every file has been read, as happens for a distribution that is itself checked."""
        return self._members is not None

    @cached_property
    def binaries(self) -> tuple[Binary, ...]:
        """Return every DLL, extension and program, parsed."""
        return tuple(self._binaries[path] for path in self.members if path in self._binaries)

    def binary(self, path: str) -> Binary:
        """Parse one file as a binary, whatever its suffix."""
        if path not in self._binaries:
            with self.open(path) as file:
                self._binaries[path] = read_binary(path, file)
        return self._binaries[path]

    def linkage(self, path: str) -> Linkage | None:
        """Return a binary's imports and exports, or None if it is damaged. Its GPU code is not read."""
        if path in self._binaries:
            return self._binaries[path].linkage
        if path not in self._linkages:
            with self.open(path) as file:
                try:
                    self._linkages[path] = read_linkage(Image(file))
                except FormatError:
                    self._linkages[path] = None
        return self._linkages[path]

    def sha256(self, path: str) -> str:
        """Return a file's SHA-256 in hexadecimal, without reading the other files."""
        if self.is_scanned:
            return self.members[path].sha256
        digest = hashlib.sha256()
        with self.open(path) as file:
            for _, block in Span.of(file).blocks(LARGE_BYTES):
                digest.update(block)
        return digest.hexdigest()

    def mentions(self, path: str, text: bytes) -> bool:
        """Return whether these bytes occur anywhere in a file."""
        with self.open(path) as file:
            return any(text in block for _, block in Span.of(file).blocks(LARGE_BYTES, overlap=len(text)))

    @cached_property
    def lost_files(self) -> list[str]:
        """Return the paths that RECORD lists and that are not there."""
        return [row.path for row in self.record or () if row.path not in self.files]

    @cached_property
    def lost_names(self) -> set[str]:
        """Return the names of the lost files, in lower case and without their folders."""
        return {posixpath.basename(path).lower() for path in self.lost_files}

    @cached_property
    def libraries(self) -> list[str]:
        """Return the paths of the DLLs and the extensions."""
        return [path for path in self.files if is_library(path)]

    @cached_property
    def extensions(self) -> list[str]:
        return [path for path in self.libraries if is_extension(path)]

    @cached_property
    def dlls_in_use(self) -> set[str]:
        """Return the names of its libraries and of the DLLs that they import, in lower case."""
        names = {posixpath.basename(path).lower() for path in self.libraries}
        for path in self.libraries:
            if linkage := self.linkage(path):
                names.update(wanted.dll.lower() for wanted in linkage.imports)
        return names

    @cached_property
    def packages(self) -> set[str]:
        """Return the names of the top-level packages that it installs into."""
        top_folders = {installed_path(path).partition("/")[0] for path in self.files if "/" in path}
        return {folder for folder in top_folders if folder.isidentifier()}

    @property
    def machines(self) -> list[str]:
        """Return the machines that its Windows platform tags name, such as `x64`. A pure wheel names none."""
        platforms = {tag.platform for tag in self.name.tags}
        return sorted(machine for platform, machine in PLATFORM_MACHINES.items() if platform in platforms)

    @property
    def foreign_platform(self) -> str | None:
        """Return its platform tag if it cannot be installed on Windows, and otherwise None."""
        platforms = {tag.platform for tag in self.name.tags}
        if self.machines or "any" in platforms:
            return None
        return min(platforms, default=None)

    @cached_property
    def rocm_init(self) -> rocm_init.RocmInit | None:
        """Parse the `_rocm_init.py` at the top of a package, which is where the package imports it from."""
        for path in self.named(rocm_init.FILE_NAME):
            if installed_path(path).split("/")[1:] == [rocm_init.FILE_NAME]:
                return rocm_init.parse_rocm_init(path, self.read(path, rocm_init.MAX_BYTES))
        return None

    @cached_property
    def code(self) -> PythonCode:
        return PythonCode(self.files, self.read)

    @cached_property
    def _by_installed_path(self) -> dict[str, str]:
        return {installed_path(path).lower(): path for path in self.files}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[path.rpartition("/")[2].lower()].append(path)
        return paths
