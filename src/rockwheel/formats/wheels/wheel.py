"""Wheels: the file name, METADATA, WHEEL and RECORD."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipInfo

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from rockwheel.core.errors import UsageError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.archive import MAX_MEMBERS, MemberReader, list_members

MAX_TEXT_BYTES = 128 << 20
MAX_METADATA_BYTES = 4 << 20
_MAX_FIELDS = 20_000
_MAX_REQUIREMENT_BYTES = 1 << 20
_RECORD_SLACK = 1 << 20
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
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)


class RecordRow(NamedTuple):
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
    """A wheel's central directory, with its small files on demand. Use it inside `reading`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = list_members(path)
        self.files = {entry.orig_filename: entry for entry in self.entries if not is_folder(entry)}
        tops = {name.partition("/")[0] for name in self.files}
        folders = sorted(top for top in tops if top.endswith(".dist-info"))
        if len(folders) != 1:
            raise FormatError(f"it has {len(folders)} .dist-info folders, and a wheel has one")
        self.dist_info = folders[0]

    def read(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        entry = self.files.get(name)
        if entry is None:
            return None
        refuse_above(limit, name, entry.file_size)
        with self.path.open("rb") as file:
            return b"".join(MemberReader(file, entry).blocks())

    def metadata(self) -> Metadata:
        raw = self.read(f"{self.dist_info}/METADATA", MAX_METADATA_BYTES)
        if raw is None:
            raise FormatError(f"it has no {self.dist_info}/METADATA")
        return parse_metadata(raw)

    def record(self) -> tuple[RecordRow, ...] | None:
        room = sum(len(entry.orig_filename.encode()) * 2 + 200 for entry in self.entries)
        raw = self.read(f"{self.dist_info}/RECORD", room + _RECORD_SLACK)
        return None if raw is None else parse_record(raw, len(self.entries) + _MAX_FIELDS)


def refuse_above(limit: int, name: str, size: int) -> None:
    if size > limit:
        raise FormatError(f"{name} has {size:,} bytes, and the limit is {limit:,}")


def parse_metadata(raw: bytes) -> Metadata:
    fields = parse_fields(raw)
    requires, invalid = [], []
    lines = fields.get("requires-dist", ())
    refuse_above(_MAX_REQUIREMENT_BYTES, "its list of requirements", sum(map(len, lines)))
    for line in lines:
        try:
            requires.append(Requirement(line))
        except (InvalidRequirement, RecursionError):
            invalid.append(line)
    name, version = (fields.get(key, ("",))[0] for key in ("name", "version"))
    extras = fields.get("provides-extra", ())
    return Metadata(name, version, tuple(requires), raw, extras, tuple(invalid), fields)


def parse_record(raw: bytes, max_rows: int = MAX_MEMBERS) -> tuple[RecordRow, ...]:
    if raw.count(b",") > 4 * max_rows or max(raw.count(b"\n"), raw.count(b"\r")) > max_rows:
        raise FormatError(f"its RECORD has more than the limit of {max_rows:,} rows")
    rows = []
    try:
        for cells in filter(None, csv.reader(io.TextIOWrapper(io.BytesIO(raw), "utf-8", newline=""))):
            path, hashed, size, *_ = (*cells, "", "")
            algorithm, _equals, digest = hashed.partition("=")
            rows.append(RecordRow(path, sys.intern(algorithm), digest, size))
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
    header = re.split(rb"\n\r?\n", raw, maxsplit=1)[0]
    if max(header.count(b"\n"), header.count(b"\r")) > _MAX_FIELDS:
        raise FormatError(f"its metadata has more than the limit of {_MAX_FIELDS:,} lines of fields")
    fields: dict[str, list[str]] = {}
    for key, value in HeaderParser().parsestr(header.decode("utf-8", "replace")).items():
        fields.setdefault(key.lower(), []).append(value.strip())
    return {key: tuple(values) for key, values in fields.items()}


def is_folder(entry: ZipInfo) -> bool:
    return entry.orig_filename.endswith("/")


def installed_path(member: str) -> str:
    """Where a member lands under site-packages. One that lands elsewhere keeps its name."""
    return _SITE_FOLDER.sub("", member, count=1) if ".data/" in member else member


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
