"""What the checks see of a wheel, an installed distribution or a folder of DLLs. Files are read on first use."""

import hashlib
import posixpath
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, ClassVar, Literal

from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image, Linkage, read_linkage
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
    LIBRARY_SUFFIXES,
    Binary,
    Member,
    Scanned,
    Scanner,
    read_binary,
)


class Distribution(ABC):
    kind: ClassVar[Literal["wheel", "installed", "folder"]]
    path: Path
    """The wheel, the installed `.dist-info` folder, or the plain folder."""
    label: str
    name: WheelName
    metadata: Metadata
    files: Mapping[str, int]
    """Each path, with forward slashes, and its size."""
    dist_info: str = ""
    record: tuple[RecordRow, ...] | None = None

    def __init__(self) -> None:
        self._linkages: dict[str, Linkage | None] = {}
        self._binaries: dict[str, Binary] = {}

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """One of `files`, seekable."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Turns a failure to read it into an error for the user."""

    @abstractmethod
    def _scan(self, scanner: Scanner) -> list[Scanned]: ...

    def read(self, path: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        with self.reading():
            refuse_above(limit, path, self.files[path])
        with self.open(path) as file:
            file.seek(0)
            return file.read()

    def locate(self, installed: str) -> str | None:
        """The file at a path under site-packages, whatever its letter case."""
        return self._by_installed_path.get(installed.lower())

    def named(self, name: str) -> list[str]:
        """The files of this name, in any folder and letter case."""
        return self._by_name.get(name.lower(), [])

    def under(self, installed: str) -> list[str]:
        """The file at a path under site-packages, or the files in that folder."""
        if found := self.locate(installed):
            return [found]
        folder = installed.lower().rstrip("/") + "/"
        return [path for key, path in self._by_installed_path.items() if key.startswith(folder)]

    @cached_property
    def members(self) -> dict[str, Member]:
        """Every file, hashed."""
        with self.reading():
            scanned = sorted(self._scan(Scanner(self.record or (), self.open)), key=lambda pair: pair[0].path)
        self._binaries |= {binary.path: binary for _, binary in scanned if binary}
        return {member.path: member for member, _ in scanned}

    @property
    def is_scanned(self) -> bool:
        return "members" in vars(self)

    @cached_property
    def binaries(self) -> tuple[Binary, ...]:
        """Every file with the suffix of one."""
        return tuple(self._binaries[path] for path in self.members if path in self._binaries)

    def binary(self, path: str) -> Binary:
        if path not in self._binaries:
            with self.open(path) as file:
                self._binaries[path] = read_binary(path, file)
        return self._binaries[path]

    def linkage(self, path: str) -> Linkage | None:
        """A binary's imports and exports, without the cost of reading its GPU code."""
        if known := self._binaries.get(path):
            return known.linkage
        if path not in self._linkages:
            with self.open(path) as file, suppress(FormatError):
                self._linkages[path] = read_linkage(Image(file))
        return self._linkages.setdefault(path, None)

    def sha256(self, path: str) -> str:
        if self.is_scanned:
            return self.members[path].sha256
        digest = hashlib.sha256()
        with self.open(path) as file:
            for _, block in Span.of(file).blocks(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    @cached_property
    def lost_names(self) -> set[str]:
        """Of the files that RECORD lists and that are gone, in lower case."""
        return {
            posixpath.basename(row.path).lower() for row in self.record or () if row.path not in self.files
        }

    @cached_property
    def libraries(self) -> list[str]:
        return [path for path in self.files if path.lower().endswith(LIBRARY_SUFFIXES)]

    @cached_property
    def dlls_in_use(self) -> set[str]:
        """The names, in lower case, that its libraries have or import."""
        linkages = filter(None, map(self.linkage, self.libraries))
        names = [wanted.dll for linkage in linkages for wanted in linkage.imports]
        return {name.lower() for name in (*names, *map(posixpath.basename, self.libraries))}

    @cached_property
    def packages(self) -> set[str]:
        """Its top folders under site-packages."""
        tops = {installed_path(path).partition("/")[0] for path in self.files if "/" in path}
        return set(filter(str.isidentifier, tops))

    @property
    def machines(self) -> list[str]:
        """What the platform tags promise; empty for `any`."""
        platforms = {tag.platform for tag in self.name.tags}
        return sorted(machine for platform, machine in PLATFORM_MACHINES.items() if platform in platforms)

    @property
    def foreign_platform(self) -> str | None:
        """The platform, if it cannot be installed on Windows."""
        platforms = {tag.platform for tag in self.name.tags}
        return None if self.machines or "any" in platforms else min(platforms, default=None)

    @cached_property
    def rocm_init(self) -> rocm_init.RocmInit | None:
        """The `_rocm_init.py` at the top of a package, which is where the package imports it from."""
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
