"""The report that lies beside a published wheel."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rockwheel.core.findings import Allowance
from rockwheel.core.progress import Progress
from rockwheel.core.report import WheelReport
from rockwheel.core.secrets import mask_document, publishable


class BuildFacts(BaseModel, defer_build=True):
    targets: tuple[str, ...] = ()
    """Those that the build asked for."""
    sdk_version: str | None = None
    features: dict[str, bool] = {}
    environment: dict[str, str] = {}


@dataclass(frozen=True)
class StoredReport:
    document: Mapping[str, Any]
    wheel: WheelReport
    build: BuildFacts

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        return tuple(Allowance(it.code, it.subject, it.allowed) for it in self.wheel.findings if it.allowed)


def report_path(wheel: Path) -> Path:
    return wheel.with_suffix(".report.json")


def report_bytes(wheel: Path, sha256: str, document: Mapping[str, Any]) -> bytes:
    return public_bytes({**document, "wheel_sha256": sha256, "wheel_tail_sha256": _tail_digest(wheel)})


def public_bytes(document: Mapping[str, Any]) -> bytes:
    """Every report leaves through here, since a message may quote what a test printed."""
    return json.dumps(mask_document(dict(document)), indent=1).encode() + b"\n"


def _tail_digest(wheel: Path) -> str:
    """The archive's end has the checksum of RECORD, so it tells builds apart. It does not show damage."""
    with wheel.open("rb") as file:
        file.seek(max(wheel.stat().st_size - 4096, 0))
        return hashlib.sha256(file.read()).hexdigest()


def read_report(wheel: Path, reword: Callable[[str], str] = str) -> StoredReport | None:
    """None if the report is absent, damaged or another build's. The wheel then has no allowances."""
    try:
        document = json.loads(reword(json.dumps(json.loads(report_path(wheel).read_bytes()))))
        if document["wheel_tail_sha256"] != _tail_digest(wheel):
            return None
        (entry,) = document["wheels"]
        build = BuildFacts.model_validate(document.get("build") or {})
        if build.environment and "wheel_sha256" not in document:
            # Version 0.1 wrote no such hash, and hid only the variables with a suspicious name.
            document["build"]["environment"] = publishable(build.environment)
        return StoredReport(document, WheelReport.from_json(entry), build)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def report_or_warning(
    progress: Progress, wheel: Path, reword: Callable[[str], str] = str
) -> StoredReport | None:
    report = read_report(wheel, reword)
    if report is None and report_path(wheel).exists():
        progress.warn(f"{report_path(wheel)} is damaged or another build's, so it is left out.")
    return report
