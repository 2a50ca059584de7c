"""Decides which wheels in an output folder a command may overwrite or remove without `--replace`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.reports import Command, read_report_file, report_path
from rockwheel.release.wheel_sets import check_record_hashes, set_key
from rockwheel.system.snapshot import fingerprint

INDEX_FOLDER = "simple"


def output_folder_id(folder: Path) -> str:
    """Return the mark by which a report says that its wheel was made for this folder, and not copied here."""
    return fingerprint(os.path.normcase(folder.resolve()))


def index_copy(folder: Path, wheel: Path) -> Path:
    """Return the path at which the index of an output folder keeps its copy of a wheel."""
    return folder / INDEX_FOLDER / parse_name(wheel).name / wheel.name


def superseded_wheels(new_wheels: Sequence[Path], folder: Path) -> list[Path]:
    """Return the folder's wheels that belong to the set of a new wheel, and have no successor in it.

    These are the device wheels of an earlier build, which would not work with the new host wheel.
    """
    new_names = {wheel.name for wheel in new_wheels}
    new_sets = {set_key(wheel) for wheel in new_wheels}
    return [
        wheel for wheel in wheels_in(folder) if set_key(wheel) in new_sets and wheel.name not in new_names
    ]


def refused_replacements(
    command: Command, new_wheels: Sequence[Path], overwritten: Mapping[Path, str], folder: Path
) -> list[Finding]:
    """Return an error for each wheel in the folder that the command would destroy and has no right to.

    `overwritten` maps each existing wheel that would get other bytes to the SHA-256 of those bytes.
    """
    reasons = {wheel: _why_protected(wheel, command, sha256) for wheel, sha256 in overwritten.items()}
    for wheel in superseded_wheels(new_wheels, folder):
        reasons[wheel] = _why_protected(wheel, command, None) or _why_needed(wheel, command, new_wheels)
    return [
        Finding(
            "already-published",
            "error",
            str(wheel),
            wheel.name,
            f"`rockwheel {command}` would {'overwrite' if wheel in overwritten else 'remove'} {wheel.name} "
            f"in {folder}, but {reason}.",
            "Choose another --output-dir or another version, or pass --replace.",
        )
        for wheel, reason in reasons.items()
        if reason
    ]


def _why_protected(wheel: Path, command: Command, new_sha256: str | None) -> str | None:
    """Say why the wheel must stay, or return None if it is the command's own last result or a damaged copy."""
    report = read_report_file(report_path(wheel))
    if report is None or not (report.describes(wheel) or _is_damaged(wheel)):
        return "no report shows that rockwheel made that wheel"
    if new_sha256 is not None and report.sha256 == new_sha256:
        return None  # The new file restores the bytes that were published.
    if report.made_by == "promote":
        return "that wheel is a promoted release"
    if report.made_by != command:
        return f"`rockwheel {report.made_by}` made that wheel"
    if report.output_folder_id not in (None, output_folder_id(wheel.parent)):
        return "that wheel was made for another folder and copied here"
    return None


def _why_needed(device_wheel: Path, command: Command, new_wheels: Sequence[Path]) -> str | None:
    """Say why a device wheel must stay, or return None if a split build just has other targets now."""
    if index_copy(device_wheel.parent, device_wheel).exists():
        return "the index serves that wheel, and the new set has none for its GPU"
    new_set = [wheel for wheel in new_wheels if set_key(wheel) == set_key(device_wheel)]
    if command != "build" or len(new_set) == 1:
        return "that wheel is part of a published split set, and the new set has none for its GPU"
    return None


def _is_damaged(wheel: Path) -> bool:
    try:
        check_record_hashes(wheel)
    except UsageError:
        return True
    return False
