"""Wheels: the file name, METADATA, WHEEL and RECORD."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path
from zipfile import ZipInfo

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from rockwheel.core.errors import UsageError
from rockwheel.formats.archive import MemberReader, list_members
from rockwheel.formats.errors import FormatError

MAX_TEXT_BYTES = 128 << 20
PLATFORM_MACHINES = {"win_amd64": "x64", "win32": "x86", "win_arm64": "arm64"}
_SITE_FOLDER = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")


@dataclass(frozen=True)
class WheelName:
    name: str
    version: Version
    tags: frozenset[Tag]


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[Requirement, ...]
    raw: bytes
    extras: tuple[str, ...] = ()
    invalid_requires: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RecordRow:
    path: str
    algorithm: str
    digest: str
    size: str


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any failure to read this wheel into an error for the user."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Give the path of a .whl file.") from error
    except FormatError as error:
        fix = "Check that it is the right file; if so, download or build it again."
        raise UsageError(f"Cannot read {path} as a wheel: {error}.", fix) from error


class WheelArchive:
    """A wheel's table of contents, with its small files on demand. Use it inside `reading`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = list_members(path)
        self.files = {entry.orig_filename: entry for entry in self.entries if not is_folder(entry)}
        tops = {name.partition("/")[0] for name in self.files}
        folders = sorted(top for top in tops if top.endswith(".dist-info"))
        if len(folders) != 1:
            raise FormatError(f"it has {len(folders)} .dist-info folders, and a wheel has one")
        self.dist_info = folders[0]

    def read(self, name: str) -> bytes | None:
        entry = self.files.get(name)
        if entry is None:
            return None
        if entry.file_size > MAX_TEXT_BYTES:
            raise FormatError(f"{name} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        with self.path.open("rb") as file:
            return b"".join(MemberReader(file, entry).blocks())

    def metadata(self) -> Metadata:
        raw = self.read(f"{self.dist_info}/METADATA")
        if raw is None:
            raise FormatError(f"it has no {self.dist_info}/METADATA")
        fields = parse_fields(raw)
        requires, invalid = [], []
        for line in fields.get("requires-dist", ()):
            try:
                requires.append(Requirement(line))
            except InvalidRequirement:
                invalid.append(line)
        name, version = (fields.get(key, ("",))[0] for key in ("name", "version"))
        return Metadata(name, version, tuple(requires), raw, fields.get("provides-extra", ()), tuple(invalid))

    def record(self) -> tuple[RecordRow, ...] | None:
        raw = self.read(f"{self.dist_info}/RECORD")
        if raw is None:
            return None
        rows = []
        try:
            for cells in filter(None, csv.reader(io.TextIOWrapper(io.BytesIO(raw), "utf-8", newline=""))):
                path, hashed, size, *_ = (*cells, "", "")
                algorithm, _equals, digest = hashed.partition("=")
                entry = self.files.get(path)  # sharing its name saves a string for each file
                rows.append(
                    RecordRow(entry.orig_filename if entry else path, sys.intern(algorithm), digest, size)
                )
        except (UnicodeDecodeError, csv.Error) as error:
            raise FormatError(f"its RECORD is not CSV in UTF-8 ({error})") from error
        return tuple(rows)


def read_metadata(path: Path) -> Metadata:
    """A wheel's METADATA, without reading its other members."""
    with reading(path):
        return WheelArchive(path).metadata()


def parse_name(path: Path) -> WheelName:
    try:
        name, version, _, tags = parse_wheel_filename(path.name)
    except ValueError as error:
        fix = "Give it back its name, of the form name-1.0-cp312-cp312-win_amd64.whl."
        raise UsageError(f"{path.name} is not the name of a wheel, so pip would refuse it.", fix) from error
    return WheelName(name, version, tags)


def parse_fields(raw: bytes) -> dict[str, tuple[str, ...]]:
    """The fields of METADATA or WHEEL, by their names in lower case."""
    message = HeaderParser().parsestr(raw.decode("utf-8", "replace"))
    return {key.lower(): tuple(value.strip() for value in message.get_all(key, ())) for key in set(message)}


def is_folder(entry: ZipInfo) -> bool:
    return entry.orig_filename.endswith("/")


def installed_path(member: str) -> str:
    """Where a member lands under site-packages. One that lands elsewhere keeps its name."""
    return _SITE_FOLDER.sub("", member, count=1)


def windows_markers(python_version: str, machine: str = "x64") -> dict[str, str]:
    """The marker environment of CPython on Windows. `python_version` is `3.12` or `3.12.4`."""
    parts = [*python_version.removesuffix("t").split("."), "0", "0"][:3]
    return {
        "implementation_name": "cpython",
        "implementation_version": ".".join(parts),
        "os_name": "nt",
        "platform_machine": "ARM64" if machine == "arm64" else "AMD64",
        "platform_python_implementation": "CPython",
        "platform_release": "10",
        "platform_system": "Windows",
        "platform_version": "10.0.19045",
        "python_full_version": ".".join(parts),
        "python_version": ".".join(parts[:2]),
        "sys_platform": "win32",
        "extra": "",
    }


def wheels_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("*.whl")):
        with suppress(InvalidWheelFilename):
            parse_wheel_filename(path.name)
            yield path
