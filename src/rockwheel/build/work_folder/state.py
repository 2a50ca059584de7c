"""The one record of a work folder: what its copy, its CMake folder and its wheels were made from."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from rockwheel.build.facts import BuildFacts
from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheels.packing import Sums
from rockwheel.pytorch.hip_sync import HipRecord
from rockwheel.system import cache_file
from rockwheel.system.snapshot import Snapshot

FILE = "state.cache"


@dataclass
class CMakeRecord:
    tools: dict[str, str] = field(default_factory=dict)
    """A digest of what ninja does not track, for each kind of output."""
    tool_signatures: str = ""
    """Spares reading the tools again."""
    configuration: str = ""
    """Of all that went into the last configure that ended well."""
    outside: Snapshot = field(default_factory=dict)
    """The files outside the work folder that the build has read."""
    contents: dict[str, str] = field(default_factory=dict)
    """Their digests, since a new link or owner also changes a signature."""
    ended: int = 0
    staged: list[str] = field(default_factory=list)
    per_target_owner: str = ""


@dataclass(frozen=True)
class PackedWheel:
    digest: str
    """Quick to take again, to see damage."""
    sha256: str
    """Empty for a wheel that is not to be published."""


@dataclass(frozen=True)
class Checked:
    """Reports without an error, and a digest of what the checks depended on."""

    inputs: str = ""
    reports: list[WheelReport] = field(default_factory=list)


@dataclass
class WheelRecord:
    inputs: str
    outside: Snapshot
    wheels: dict[str, PackedWheel]
    """By their paths in the job's folder: the backend's wheel, then those that it was split into."""
    packer: str
    ended: int
    facts: BuildFacts
    """For the report."""
    staged: dict[str, str]
    """The SHA-256 of each file that the build staged."""
    findings: list[Finding]
    """The allowed ones of configure."""
    static: Checked = Checked()
    final: Checked = Checked()
    """With the import check."""

    @property
    def result(self) -> list[str]:
        """The wheels that a user gets, the main one first."""
        return list(self.wheels)[1:] or list(self.wheels)


@dataclass
class State:
    version: Literal[3] = 3
    source: HipRecord = field(default_factory=HipRecord)
    cmake: CMakeRecord = field(default_factory=CMakeRecord)
    jobs: dict[str, WheelRecord] = field(default_factory=dict)
    """By the name of the job's folder."""
    sums: Sums = field(default_factory=dict)
    """Of the last wheel's files."""

    @classmethod
    def load(cls, work: Path) -> "State | None":
        """None for a record that is absent, damaged or of another version."""
        with suppress(ValueError):
            return TypeAdapter(cls).validate_python(cache_file.load(work / FILE))
        return None

    def save(self, work: Path) -> None:
        cache_file.save(work / FILE, self)
