"""Puts a proved wheel, and its report, into the output folder."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from packaging.utils import parse_wheel_filename

from rockwheel.core.findings import Finding
from rockwheel.formats.wheel import wheels_in
from rockwheel.system.files import link_or_copy, remove, write_if_changed
from rockwheel.system.host import Host


def report_path(wheel: Path) -> Path:
    return wheel.with_suffix(".report.json")


def _tail_digest(wheel: Path) -> str:
    """The archive's end has the checksum of RECORD, so it tells builds apart without reading gigabytes."""
    with wheel.open("rb") as file:
        file.seek(max(wheel.stat().st_size - 4096, 0))
        return hashlib.sha256(file.read()).hexdigest()


def read_report(wheel: Path) -> dict[str, Any] | None:
    """None unless the report beside the wheel was written for this very build of it."""
    try:
        report: dict[str, Any] = json.loads(report_path(wheel).read_bytes())
        return report if report["wheel_tail_sha256"] == _tail_digest(wheel) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def lock_output(host: Host, folder: Path) -> AbstractContextManager[None]:
    return host.lock(folder / ".rockwheel.lock", f"the output folder {folder}")


def publish(host: Host, wheel: Path, folder: Path, report: Mapping[str, Any]) -> None:
    published = folder / wheel.name
    text = json.dumps({**report, "wheel_tail_sha256": _tail_digest(wheel)}, indent=1).encode() + b"\n"
    beside = report_path(published)
    with lock_output(host, folder):
        # At no moment does a wheel stand beside another build's report.
        if beside.exists() and beside.read_bytes() != text:
            remove(beside)
        link_or_copy(wheel, published)
        write_if_changed(beside, text)


def outranked(wheel: Path, folder: Path) -> list[Finding]:
    """A warning for each wheel in the folder that pip would prefer to this one (TheRock#7183)."""
    name, version, _, tags = parse_wheel_filename(wheel.name)
    findings = []
    for other in wheels_in(folder):
        other_name, other_version, _, other_tags = parse_wheel_filename(other.name)
        if other_name == name and other_tags & tags and other_version > version:
            message = (
                f"{version} sorts below {other_version}, which is in {folder}: pip will choose that one."
            )
            fix = (
                "Remove the other wheel, or pass a --version-suffix that sorts higher; words compare as text."
            )
            findings.append(
                Finding("version-sorts-lower", "warning", wheel.name, str(other_version), message, fix)
            )
    return findings
