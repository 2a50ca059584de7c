"""The result of a command, and its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding, Skipped, has_errors

SCHEMA = 1

PatchStatus = Literal["applied", "present", "not-needed", "conflict", "skipped", "reverted"]
StepStatus = Literal["done", "reused", "failed"]


@dataclass(frozen=True)
class ShippedBy:
    kind: Literal["install-rule", "force-include", "package-file", "unknown"] = "unknown"
    rule: str | None = None
    """The install rule as `file:line`, relative to the source tree."""


@dataclass(frozen=True)
class ShippedFile:
    path: str
    sha256: str
    shipped_by: ShippedBy = ShippedBy()


@dataclass(frozen=True)
class Link:
    """An edge of the DLL graph. Valid imports of Windows and Python are left out."""

    importer: str
    target: str
    """A binary of the graph where we can see one, else the DLL's name."""
    provider: str
    delayed: bool = False
    fault: str | None = None
    """The code of the finding on this edge."""


@dataclass(frozen=True)
class WheelReport:
    path: str
    gpu_targets: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    binaries: tuple[ShippedFile, ...] = ()
    required: tuple[ShippedFile, ...] = ()
    """The files that the recipe demands and the wheel holds, binary or not."""
    links: tuple[Link, ...] = ()

    @property
    def ok(self) -> bool:
        return not has_errors(self.findings)

    def to_json(self) -> dict[str, Any]:
        return {"path": self.path, "ok": self.ok, **asdict(self)}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "WheelReport":
        from pydantic import TypeAdapter  # slow to import, and verify reads no report

        return TypeAdapter(cls).validate_python(entry)


@dataclass(frozen=True)
class StepResult:
    name: str
    status: StepStatus
    seconds: float
    job: str = ""


@dataclass(frozen=True)
class PatchResult:
    name: str
    status: PatchStatus
    reason: str = ""
    upstream: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commit: str | None = None


@dataclass(frozen=True)
class Report:
    """What a command did. A part that is None is left out of the JSON."""

    error: RockwheelError | None = None
    steps: tuple[StepResult, ...] | None = None
    patches: tuple[PatchResult, ...] | None = None
    findings: tuple[Finding, ...] | None = None
    wheels: tuple[WheelReport, ...] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further top-level JSON keys that belong to one command."""

    @property
    def exit_code(self) -> int:
        if self.error:
            return self.error.exit_code
        return int(has_errors(self.findings or ()) or not all(wheel.ok for wheel in self.wheels or ()))

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    def to_json(self) -> dict[str, Any]:
        error = self.error.to_json() if self.error else None
        document: dict[str, Any] = {"schema": SCHEMA, "ok": self.ok, "error": error}
        for key in ("steps", "patches", "findings"):
            if (rows := getattr(self, key)) is not None:
                document[key] = [asdict(row) for row in rows]
        if self.wheels is not None:
            document["wheels"] = [wheel.to_json() for wheel in self.wheels]
        return {**document, **self.details}
