"""Reads what describes a wheel: its file name, and its METADATA, WHEEL and RECORD files."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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

PLATFORM_MACHINES = {"win_amd64": "x64", "win32": "x86", "win_arm64": "arm64"}

# A small wheel can claim to hold huge text files. These limits bound the time and memory that it costs.
MAX_TEXT_BYTES = 128 << 20
MAX_METADATA_BYTES = 4 << 20
_MAX_FIELD_LINES = 20_000
_MAX_REQUIREMENT_BYTES = 1 << 20
_SPARE_RECORD_BYTES = 1 << 20
_SPARE_RECORD_ROWS = 20_000

_DATA_FOLDER_FOR_SITE_PACKAGES = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")


@dataclass(frozen=True)
class WheelName:
    """Holds the parts of a wheel's file name. The project's name is normalised."""

    name: str
    version: Version
    tags: frozenset[Tag]


@dataclass(frozen=True)
class Metadata:
    """Holds a distribution's METADATA file. A name or version that the file lacks is empty."""

    name: str
    version: str
    requires: tuple[Requirement, ...]
    raw: bytes
    extras: tuple[str, ...] = ()
    invalid_requires: tuple[str, ...] = ()
    """These Requires-Dist lines could not be parsed, and are not in `requires`."""
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    """Every field's values are found by its name in lower case."""


class RecordRow(NamedTuple):
    """Holds one row of RECORD, as text. A row without a hash, such as RECORD's own, has only its path."""

    path: str
    algorithm: str = ""
    digest: str = ""
    size: str = ""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a wheel that the block finds absent, unreadable or damaged as the user's wrong input.

    Any other OSError passes through. The block may also write, and a full disk is not the wheel's fault.
    """
    try:
        yield
    except OSError as error:
        if error.filename != os.fspath(path):
            raise
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Give the path of a .whl file.") from error
    except FormatError as error:
        fix = "Check that it is the right file; if so, download or build it again."
        raise UsageError(f"Cannot read {path} as a wheel: {error}.", fix) from error


class WheelArchive:
    """Lists a wheel's members, and reads its small files on demand. Use it inside `reading`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = list_members(path)
        self.files = {entry.orig_filename: entry for entry in self.entries if not is_folder(entry)}
        top_folders = {name.partition("/")[0] for name in self.files}
        dist_infos = [folder for folder in top_folders if folder.endswith(".dist-info")]
        if len(dist_infos) != 1:
            raise FormatError(f"it has {len(dist_infos)} .dist-info folders, and a wheel has one")
        self.dist_info = dist_infos[0]

    def read(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        """Return a member's content, or None if there is no such member. A larger one than `limit` is an error."""
        entry = self.files.get(name)
        if entry is None:
            return None
        refuse_above(limit, name, entry.file_size)
        with self.path.open("rb") as file:
            return b"".join(MemberReader(file, entry).blocks())

    def metadata(self) -> Metadata:
        """Read and parse METADATA, which every wheel must have."""
        raw = self.read(f"{self.dist_info}/METADATA", MAX_METADATA_BYTES)
        if raw is None:
            raise FormatError(f"it has no {self.dist_info}/METADATA")
        return parse_metadata(raw)

    def record(self) -> tuple[RecordRow, ...] | None:
        """Return the rows of RECORD, or None if it is missing. It may be only as large as the members warrant."""
        # Quoting can double a name's length, and 200 bytes hold any hash and size.
        expected_bytes = sum(2 * len(entry.orig_filename.encode()) + 200 for entry in self.entries)
        raw = self.read(f"{self.dist_info}/RECORD", expected_bytes + _SPARE_RECORD_BYTES)
        if raw is None:
            return None
        return parse_record(raw, len(self.entries) + _SPARE_RECORD_ROWS)


def refuse_above(limit: int, name: str, size: int) -> None:
    """Raise FormatError if the file called `name` has more than `limit` bytes."""
    if size > limit:
        raise FormatError(f"{name} has {size:,} bytes, and the limit is {limit:,}")


def read_metadata(path: Path) -> Metadata:
    """Return a wheel's METADATA without reading its other members."""
    with reading(path):
        return WheelArchive(path).metadata()


def parse_metadata(raw: bytes) -> Metadata:
    """Parse a METADATA file. An invalid requirement is no error here, so that a check can report it."""
    fields = parse_fields(raw)
    requirement_lines = fields.get("requires-dist", ())
    refuse_above(_MAX_REQUIREMENT_BYTES, "its list of requirements", sum(map(len, requirement_lines)))
    valid, invalid = [], []
    for line in requirement_lines:
        try:
            valid.append(Requirement(line))
        except (InvalidRequirement, RecursionError):
            invalid.append(line)
    return Metadata(
        name=fields.get("name", ("",))[0],
        version=fields.get("version", ("",))[0],
        requires=tuple(valid),
        raw=raw,
        extras=fields.get("provides-extra", ()),
        invalid_requires=tuple(invalid),
        fields=fields,
    )


def parse_fields(raw: bytes) -> dict[str, tuple[str, ...]]:
    """Return the values of each field of a METADATA or WHEEL file, by the field's name in lower case."""
    header = re.split(rb"\n\r?\n", raw, maxsplit=1)[0]
    if _line_count(header) > _MAX_FIELD_LINES:
        raise FormatError(f"its metadata has more than the limit of {_MAX_FIELD_LINES:,} lines of fields")
    fields: dict[str, list[str]] = {}
    for name, value in HeaderParser().parsestr(header.decode("utf-8", "replace")).items():
        fields.setdefault(name.lower(), []).append(value.strip())
    return {name: tuple(values) for name, values in fields.items()}


def parse_record(raw: bytes, max_rows: int = MAX_MEMBERS) -> tuple[RecordRow, ...]:
    """Parse the RECORD of a wheel or of an installed distribution. Missing cells read as empty."""
    if _line_count(raw) > max_rows or raw.count(b",") > 4 * max_rows:
        raise FormatError(f"its RECORD has more than the limit of {max_rows:,} rows")
    rows = []
    try:
        for cells in csv.reader(io.TextIOWrapper(io.BytesIO(raw), "utf-8", newline="")):
            if cells:
                path, named_hash, size = [*cells, "", ""][:3]
                algorithm, _, digest = named_hash.partition("=")
                rows.append(RecordRow(path, sys.intern(algorithm), digest, size))
    except (UnicodeDecodeError, csv.Error) as error:
        raise FormatError(f"its RECORD is not CSV in UTF-8 ({error})") from error
    return tuple(rows)


def format_record(rows: Iterable[RecordRow]) -> bytes:
    """Return the content of a RECORD file with these rows, in this order."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        named_hash = f"{row.algorithm}={row.digest}" if row.digest else ""
        writer.writerow((row.path, named_hash, row.size))
    return text.getvalue().encode()


def _line_count(text: bytes) -> int:
    return max(text.count(b"\n"), text.count(b"\r"))


def parse_name(path: Path) -> WheelName:
    """Split a wheel's file name into its parts. The file itself is not read."""
    try:
        name, version, _, tags = parse_wheel_filename(path.name)
    except ValueError as error:
        fix = "Give it back its name, of the form name-1.0-cp312-cp312-win_amd64.whl."
        raise UsageError(f"{path.name} is not the name of a wheel, so pip would refuse it.", fix) from error
    return WheelName(name, version, tags)


def wheels_in(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder that have a valid wheel's name, in the order of their names."""
    for path in sorted(folder.glob("*.whl")):
        try:
            parse_wheel_filename(path.name)
        except InvalidWheelFilename:
            continue
        yield path


def is_folder(entry: ZipInfo) -> bool:
    return entry.orig_filename.endswith("/")


def installed_path(member: str) -> str:
    """Return where a member lands, relative to site-packages. A member that lands elsewhere keeps its name."""
    if ".data/" not in member:  # spares the pattern for nearly every member
        return member
    return _DATA_FOLDER_FOR_SITE_PACKAGES.sub("", member, count=1)


def windows_markers(python_version: str, machine: str = "x64") -> dict[str, str]:
    """Return the environment markers of CPython on Windows, for a version such as `3.12` or `3.12.4`."""
    major, minor, micro = [*python_version.removesuffix("t").split("."), "0", "0"][:3]
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{major}.{minor}.{micro}",
        "os_name": "nt",
        "platform_machine": "ARM64" if machine == "arm64" else "AMD64",
        "platform_python_implementation": "CPython",
        "platform_release": "10",
        "platform_system": "Windows",
        "platform_version": "10.0.19045",
        "python_full_version": f"{major}.{minor}.{micro}",
        "python_version": f"{major}.{minor}",
        "sys_platform": "win32",
        "extra": "",
    }
