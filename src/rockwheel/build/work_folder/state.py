"""Stores the one record of a work folder: what its copy, its CMake folder and its wheels were made from.

The record is large and is saved several times in each build, so it is MessagePack behind a checksum.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgpack  # type: ignore[import-untyped]
from pydantic import TypeAdapter
from xxhash import xxh3_128_digest

from rockwheel.build.facts import BuildFacts
from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport
from rockwheel.pytorch.hip_sync import HipRecord
from rockwheel.system.files import write_if_changed
from rockwheel.system.snapshot import Snapshot

FILE = "state.cache"
_CHECKSUM_SIZE = 16
_UNICODE_ERRORS = "surrogatepass"  # A file's name need not be valid Unicode.


@dataclass
class CMakeRecord:
    """Describes what the CMake folder was made from, as far as ninja and CMake do not know it themselves."""

    tools: dict[str, str] = field(default_factory=dict)
    """Each kind of tool has a digest of its content."""
    tool_signatures: str = ""
    """While this digest is the same, the tools need not be read again."""
    configuration: str = ""
    """This is the digest of the inputs of the last configure, or empty if that did not end well."""
    headers: list[str] = field(default_factory=list)
    """The compiles have read these files."""
    outside: Snapshot = field(default_factory=dict)
    """Each file outside the work folder that the build has read has its signature here."""
    contents: dict[str, str] = field(default_factory=dict)
    """Each of those files has the digest of its content here."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """Each outside folder where a compiler looks for headers has the names of its entries here."""
    flag_files: dict[str, str] = field(default_factory=dict)
    """Each file that only a flag names, such as a response file, has the digest of its content here."""
    started: int = 0
    """The last build started at this time, in nanoseconds."""
    ended: int = 0
    """The files that were read were last recorded at this time. It is before `started` after a kill."""
    staged: list[str] = field(default_factory=list)
    """The last job staged these paths into the copy."""
    per_target_owner: str = ""
    """This digest names the job that made the copy's per-target files. It is empty if that job failed."""

    def forget_outputs(self) -> None:
        """Forget what the folder's outputs were made from, once they have all been removed."""
        self.headers = []
        self.outside, self.contents, self.listings, self.flag_files = {}, {}, {}, {}
        self.started = self.ended = 0
        self.per_target_owner = ""


@dataclass(frozen=True)
class PackedWheel:
    """Identifies the bytes of a wheel in the work folder."""

    digest: str
    """This hash is quick to take again, to see damage."""
    sha256: str
    """This is empty for a wheel that is not to be published."""


@dataclass(frozen=True)
class Checked:
    """Holds reports that have no error, with a digest of what their checks depended on."""

    inputs: str = ""
    reports: list[WheelReport] = field(default_factory=list)


@dataclass
class WheelRecord:
    """Describes a job's last wheels: what they were made from, and which checks they have passed."""

    inputs: str
    """This is the digest of the inputs that are known before a build."""
    outside: Snapshot
    """The build read these files outside the work folder."""
    wheels: dict[str, PackedWheel]
    """The keys are paths in the job's folder: the backend's wheel, then those that it was split into."""
    packer: str
    """This names the way in which the members were stored."""
    ended: int
    """This equals the CMake record's time for as long as no other build has used the CMake folder."""
    facts: BuildFacts
    staged: dict[str, str]
    """Each file that the build staged has its SHA-256 here."""
    findings: list[Finding]
    """The configure step gave these warnings."""
    static: Checked = Checked()
    """The wheels have passed these static checks."""
    final: Checked = Checked()
    """These reports also hold the result of the import check."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The outside include folders held these names."""
    shipped: dict[str, str] = field(default_factory=dict)
    """Each outside file or folder that the wheel took files from has a digest of its signatures here."""
    build_record: bytes = b""
    """This copy of the wheel's build record spares a run with no change the reading of the wheel."""

    @property
    def result(self) -> list[str]:
        """Return the wheels that a user gets, with the main one first."""
        packed_wheel, *split_wheels = self.wheels
        return split_wheels or [packed_wheel]


@dataclass
class State:
    """Holds the whole record of a work folder."""

    version: Literal[3] = 3
    source: HipRecord = field(default_factory=HipRecord)
    cmake: CMakeRecord = field(default_factory=CMakeRecord)
    jobs: dict[str, WheelRecord] = field(default_factory=dict)
    """The keys are the names of the jobs' folders."""

    @classmethod
    def load(cls, work: Path) -> "State | None":
        """Read a work folder's record. Return None if it is absent, damaged or of another version."""
        try:
            stored = (work / FILE).read_bytes()
            checksum, content = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if checksum != xxh3_128_digest(content):
                return None
            return TypeAdapter(cls).validate_python(msgpack.unpackb(content, unicode_errors=_UNICODE_ERRORS))
        except (OSError, ValueError):
            return None

    def save(self, work: Path) -> None:
        """Write the record atomically."""
        content = msgpack.packb(self, default=vars, unicode_errors=_UNICODE_ERRORS)
        write_if_changed(work / FILE, xxh3_128_digest(content) + content)
