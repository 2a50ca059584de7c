"""Writes and reads the `.report.json` file that lies beside a published wheel.

This is the only module that reads stored reports, so it also migrates those of earlier releases.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.core.progress import Progress
from rockwheel.core.report import WheelReport
from rockwheel.core.secrets import mask_document, publishable, remember_secrets
from rockwheel.system.text import read_text

Command = Literal["build", "split", "promote"]

_TAIL_BYTES = 4096


class StoredBuild(BaseModel, defer_build=True):
    """The facts under a report's `build` key that later commands need."""

    targets: tuple[str, ...] = ()
    """The build asked for these GPU targets."""
    sdk_version: str | None = None
    source_commit: str | None = None
    features: dict[str, bool] = {}
    environment: dict[str, str] = {}


class _Publication(BaseModel, defer_build=True):
    """The keys that a report gains when its wheel is put into an output folder."""

    wheel_tail_sha256: str
    wheel_sha256: str | None = None
    output_folder_id: str | None = None
    symbol_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class StoredReport:
    """A published report, both as typed values and as the whole JSON document."""

    document: Mapping[str, Any]
    wheel: WheelReport
    build: StoredBuild
    tail_sha256: str
    sha256: str | None
    """The hash of the whole wheel, which the oldest reports lack."""
    output_folder_id: str | None
    """This tells a wheel that was made for its folder from one that was copied there."""
    symbol_files: tuple[str, ...]
    """rockwheel wrote these files into the wheel's `.symbols` folder. Any others are the user's."""

    @property
    def made_by(self) -> Command:
        """Return the command that made the wheel."""
        if "promoted_from" in self.document:
            return "promote"
        return "split" if "split_from" in self.document else "build"

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        """Return an allowance for each finding that was allowed when the wheel was made."""
        return tuple(
            Allowance(finding.code, finding.subject, finding.allowed)
            for finding in self.wheel.findings
            if finding.allowed
        )

    def describes(self, wheel: Path) -> bool:
        """Return whether the report belongs to this build of the wheel. Most damage does not change that."""
        return self.tail_sha256 == _tail_sha256(wheel)


def report_path(wheel: Path) -> Path:
    return wheel.with_suffix(".report.json")


def report_bytes(wheel: Path, sha256: str, document: Mapping[str, Any]) -> bytes:
    """Return the content of a report file: the document, with the hashes that tie it to the wheel."""
    return public_bytes({**document, "wheel_sha256": sha256, "wheel_tail_sha256": _tail_sha256(wheel)})


def public_bytes(document: Mapping[str, Any]) -> bytes:
    """Return a report as JSON with its secrets masked, since a message may quote what a test printed."""
    return json.dumps(mask_document(dict(document)), indent=1).encode() + b"\n"


def _tail_sha256(wheel: Path) -> str:
    """Hash the end of the archive, which holds the checksum of RECORD and so tells builds apart cheaply."""
    with wheel.open("rb") as file:
        file.seek(max(wheel.stat().st_size - _TAIL_BYTES, 0))
        return hashlib.sha256(file.read()).hexdigest()


def read_report(wheel: Path) -> StoredReport | None:
    """Return the wheel's report, or None if the file is missing, damaged or about another build."""
    report = read_report_file(report_path(wheel))
    return report if report and wheel.is_file() and report.describes(wheel) else None


def report_or_warning(progress: Progress, wheel: Path) -> StoredReport | None:
    """Return what `read_report` returns, and warn if there is a report file that cannot be used."""
    report = read_report(wheel)
    if report is None and report_path(wheel).exists():
        progress.warn(f"{report_path(wheel)} is damaged or describes another build, so it is ignored.")
    return report


def read_report_file(path: Path) -> StoredReport | None:
    """Return the report in a file without comparing it to a wheel, or None if it cannot be read."""
    try:
        return parse_report(json.loads(read_text(path)))
    except (UsageError, ValueError, LookupError, TypeError, RecursionError):
        return None


def parse_report(document: dict[str, Any]) -> StoredReport:
    """Validate a report's JSON document, and migrate it if an earlier release wrote it."""
    publication = _Publication.model_validate(document)
    build = StoredBuild.model_validate(document.get("build") or {})
    (entry,) = document["wheels"]
    wheel = WheelReport.from_json(entry)
    if publication.wheel_sha256 is None and build.environment:
        document = _hide_environment(document, build.environment)
    symbol_files = publication.symbol_files
    if publication.output_folder_id is None:
        # Such a report lists no symbol files, but each was named after one of the wheel's binaries.
        stems = (PurePosixPath(binary.path).name.partition(".")[0] for binary in wheel.binaries)
        symbol_files = tuple(f"{stem}.pdb" for stem in stems)
    return StoredReport(
        document=document,
        wheel=wheel,
        build=build,
        tail_sha256=publication.wheel_tail_sha256,
        sha256=publication.wheel_sha256,
        output_folder_id=publication.output_folder_id,
        symbol_files=symbol_files,
    )


def _hide_environment(document: dict[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """Migrate one of the oldest reports, which hold the values of variables that may be secret."""
    remember_secrets(environment)  # A message elsewhere in the report may quote one of them.
    return {**document, "build": {**document["build"], "environment": publishable(environment)}}
