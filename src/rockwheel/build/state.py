"""The one record of a work folder: what its copy, its CMake folder and its wheels were made from."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter
from xxhash import xxh3_64_hexdigest

from rockwheel.source.sync import SyncRecord
from rockwheel.system.files import write_if_changed
from rockwheel.system.snapshot import Snapshot

_NAME = "state.json"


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
    ended: int = 0
    staged: list[str] = field(default_factory=list)
    per_target_owner: str = ""


@dataclass
class WheelRecord:
    inputs: str
    outside: Snapshot
    files: dict[str, str]
    """The signature of each wheel by its name, the main wheel first."""
    packer: str
    ended: int
    facts: dict[str, Any]
    """For the report."""
    staged: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that the build staged."""
    features: dict[str, bool] = field(default_factory=dict)
    verified_with: str = ""
    """Of all that the checks depended on. Empty unless they passed."""
    reports: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class State:
    version: Literal[2] = 2
    source: SyncRecord = field(default_factory=SyncRecord)
    cmake: CMakeRecord = field(default_factory=CMakeRecord)
    wheels: dict[str, WheelRecord] = field(default_factory=dict)
    """By the name of the job's folder."""

    @classmethod
    def load(cls, work: Path) -> "State | None":
        """None for a record that is absent, damaged or of another version."""
        with suppress(OSError, ValueError):
            stored = (work / _NAME).read_bytes()
            body = stored.partition(b"\n")[2][:-1]
            if stored == _with_checksum(body):
                return _adapter().validate_python(json.loads(body))
        return None

    def save(self, work: Path) -> None:
        write_if_changed(work / _NAME, _with_checksum(json.dumps(self, default=vars).encode()))


def _with_checksum(body: bytes) -> bytes:
    return b'{"checksum": "%s", "state":\n%s}' % (xxh3_64_hexdigest(body).encode(), body)


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)
