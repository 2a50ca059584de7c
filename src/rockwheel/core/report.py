"""Defines the result of a command, and its JSON form. The records' field names are the JSON's keys."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import PurePath
from typing import Any, Literal

from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding, Skipped, has_errors

SCHEMA = 1

PatchStatus = Literal["applied", "present", "not-needed", "conflict", "skipped", "reverted"]
StepStatus = Literal["done", "reused", "failed"]


@dataclass(frozen=True)
class ShippedBy:
    """Says what put a file into a wheel."""

    kind: Literal["install-rule", "force-include", "package-file", "unknown"] = "unknown"
    rule: str | None = None
    """This is the install rule's place as `file:line`, relative to the source tree."""


@dataclass(frozen=True)
class ShippedFile:
    """Names a file in a wheel, with its hash and what put it there."""

    path: str
    sha256: str
    shipped_by: ShippedBy = ShippedBy()


@dataclass(frozen=True)
class Link:
    """Records that one binary imports another. Valid imports of Windows' and Python's DLLs are left out."""

    importer: str
    target: str
    """This is the imported binary's path if it was found, and otherwise the DLL's name."""
    provider: str
    """This says where the DLL comes from, such as the wheel itself, a dependency or the GPU driver."""
    delayed: bool = False
    fault: str | None = None
    """If the import is broken, this is the finding's code."""


@dataclass(frozen=True)
class WheelReport:
    """Holds what the checks found in one wheel, or in one installed distribution."""

    path: str
    gpu_targets: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    binaries: tuple[ShippedFile, ...] = ()
    required: tuple[ShippedFile, ...] = ()
    """These are the files that the recipe demands and the wheel holds, whether binary or not."""
    links: tuple[Link, ...] = ()

    @property
    def ok(self) -> bool:
        """Tell whether the wheel has no error. Warnings and skipped checks do not count."""
        return not has_errors(self.findings)

    def to_json(self) -> dict[str, Any]:
        return {"path": self.path, "ok": self.ok, **asdict(self)}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "WheelReport":
        """Read what `to_json` wrote. Raise ValueError if it is damaged."""
        from pydantic import TypeAdapter  # It is slow to import, and verify reads no report.

        return TypeAdapter(cls).validate_python(entry)


@dataclass(frozen=True)
class StepResult:
    """Says how one step of a build's job ended, and how long it took."""

    name: str
    status: StepStatus
    seconds: float
    job: str = ""


@dataclass(frozen=True)
class PatchResult:
    """Says what became of one patch, and which files it changes."""

    name: str
    status: PatchStatus
    reason: str = ""
    upstream: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commit: str | None = None
    upstreamed: bool = False
    """This is true if the tree has the patch's change without rockwheel's help, so that it can be dropped."""


@dataclass(frozen=True)
class Report:
    """Holds what a command did. A part that is None does not apply to it, and is left out of the JSON."""

    error: RockwheelError | None = None
    steps: tuple[StepResult, ...] | None = None
    patches: tuple[PatchResult, ...] | None = None
    findings: tuple[Finding, ...] | None = None
    wheels: tuple[WheelReport, ...] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """These are the command's own top-level JSON keys. A record among the values becomes a JSON object."""

    @property
    def exit_code(self) -> int:
        """Return the error's exit code. Without one, return 1 if a check found an error, and otherwise 0."""
        if self.error:
            return self.error.exit_code
        if has_errors(self.findings or ()) or not all(wheel.ok for wheel in self.wheels or ()):
            return 1
        return 0

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    def to_json(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        parts = {
            "steps": self.steps,
            "patches": self.patches,
            "findings": self.findings,
            "wheels": self.wheels,
        }
        present = {key: records for key, records in parts.items() if records is not None}
        document = {"schema": SCHEMA, "ok": self.ok, "error": self.error, **present, **self.details}
        return {key: as_json(value) for key, value in document.items()}


def as_json(value: Any) -> Any:
    """Turn records, errors and paths into JSON's types. An object with a `to_json` method converts itself."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if is_dataclass(value):
        return {attribute.name: as_json(getattr(value, attribute.name)) for attribute in fields(value)}
    if isinstance(value, Mapping):
        return {key: as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(inner) for inner in value]
    return str(value) if isinstance(value, PurePath) else value
