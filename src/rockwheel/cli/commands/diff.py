"""Implements `rockwheel diff`, which shows what changed between two wheels or two folders of wheels."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.paths import expand
from rockwheel.cli.render import show_table
from rockwheel.cli.render_kernels import kernel_sections
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.formats.wheels.build_record import BUILD_RECORD_NAME
from rockwheel.formats.wheels.device_wheels import host_project
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.system.host import Host
from rockwheel.verification.difference import (
    BinaryChanges,
    Delta,
    FileChanges,
    FolderDiff,
    RecordDiff,
    WheelDiff,
    WheelSummary,
    compare,
    compare_folders,
)

_MOST_ROWS = 10


@dataclass(frozen=True)
class _DiffReport(Report):
    """This report keeps the comparison as a record for `show`, beside the JSON form in `details`."""

    comparison: WheelDiff | FolderDiff | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a wheel, an output folder, or an index's folder")
    parser.add_argument("new", metavar="NEW", help="the wheel or the folder to compare it with")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    old, new = _one_path(arguments.old), _one_path(arguments.new)
    if old.is_dir() != new.is_dir():
        raise UsageError("One side is a folder, and the other is not.", "Give two wheels or two folders.")
    if old.is_dir():
        folders = compare_folders(old, new)
        return _DiffReport(details=asdict(folders), comparison=folders)
    diff = compare(old, new)
    return _DiffReport(details={"diff": asdict(diff)}, comparison=diff)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    assert isinstance(report, _DiffReport)
    if isinstance(report.comparison, WheelDiff):
        _show_record(terminal, "Build record", report.comparison.record)
        _show_wheels(terminal, report.comparison)
    elif isinstance(report.comparison, FolderDiff):
        _show_folders(terminal, report.comparison)


def _one_path(pattern: str) -> Path:
    """Return the one file or folder that an argument names. It may hold wildcards."""
    paths = expand([pattern])
    if len(paths) > 1:
        raise UsageError(f"{pattern} matches {len(paths)} files.", "Name one wheel on each side.")
    return paths[0]


def _show_folders(terminal: Terminal, folders: FolderDiff) -> None:
    """Print each pair of wheels that really differs, and only count the pairs that just have a new version."""
    shown_records = []
    for diff in folders.diffs:  # A project's wheels mostly share their changes, which are then shown once.
        project = host_project(parse_name(Path(diff.new.path)).name)
        if (project, diff.record) not in shown_records:
            shown_records.append((project, diff.record))
            _show_record(terminal, f"Build record of {project}", diff.record)
    differing = [diff for diff in folders.diffs if _differs_beyond_versions(diff)]
    for diff in differing:
        terminal.say(f"\n{one_line(short(diff.new.path))}", "bold")
        _show_wheels(terminal, diff)
    if len(differing) < len(folders.diffs):
        terminal.say(f"\nWheels that differ in nothing but versions: {len(folders.diffs) - len(differing)}")
    _show_section(terminal, "Wheels added", [short(path) for path in folders.wheels_added])
    _show_section(terminal, "Wheels removed", [short(path) for path in folders.wheels_removed])


def _differs_beyond_versions(diff: WheelDiff) -> bool:
    """Return whether anything has changed but the wheel's version and the versions that it pins."""
    version_files = (".dist-info/METADATA", ".dist-info/RECORD", f".dist-info/{BUILD_RECORD_NAME}")
    has_changed_files = any(not path.endswith(version_files) for path in diff.files.paths)
    added = {requirement.partition("==")[0] for requirement in diff.requirements.added}
    removed = {requirement.partition("==")[0] for requirement in diff.requirements.removed}
    return has_changed_files or added != removed or bool(diff.errors)


def _show_record(terminal: Terminal, heading: str, record: RecordDiff) -> None:
    """Print every input that has changed, since these explain the rest."""
    lines = record.unknown or [str(change) for change in record.changes] or ["The inputs are the same."]
    terminal.say(one_line(heading), "bold")
    terminal.say("".join(f"  {one_line(line)}\n" for line in lines))


def _show_wheels(terminal: Terminal, diff: WheelDiff) -> None:
    rows = [("old", *_summary_cells(diff.old)), ("new", *_summary_cells(diff.new))]
    show_table(terminal, ("", "Version", "Tags", "Files", "Size", "Unpacked"), rows)
    _show_section(terminal, "Errors", _with_signs(diff.errors))
    _show_section(terminal, "GPU targets", _with_signs(diff.gpu_targets))
    _show_section(terminal, "Requirements", _with_signs(_requirement_changes(diff)))
    for heading, lines in kernel_sections(diff.kernels).items():
        _show_section(terminal, heading, lines)
    for binary in diff.binaries:
        _show_section(terminal, binary.path, _binary_lines(binary))
    _show_files(terminal, diff.files)


def _summary_cells(wheel: WheelSummary) -> tuple[str, ...]:
    return (
        wheel.version,
        " ".join(wheel.tags),
        str(wheel.files),
        _size(wheel.size),
        _size(wheel.unpacked_size),
    )


def _requirement_changes(diff: WheelDiff) -> Delta:
    """Return the changed requirements, without the pins that only follow the wheel's own version."""
    removed = {text.replace(diff.old.version, "*"): text for text in diff.requirements.removed}
    added = {text.replace(diff.new.version, "*"): text for text in diff.requirements.added}
    return Delta(
        added=[text for pattern, text in added.items() if pattern not in removed],
        removed=[text for pattern, text in removed.items() if pattern not in added],
    )


def _binary_lines(binary: BinaryChanges) -> list[str]:
    """Return a line for each of the binary's imports, GPU targets and exports, if they have changed."""
    lines = []
    if binary.imports:
        lines.append(f"imports {', '.join(_with_signs(binary.imports))}")
    if binary.gpu_targets:
        lines.append(f"GPU code {', '.join(_with_signs(binary.gpu_targets))}")
    if binary.exports:
        lines.append(f"exports: {len(binary.exports.removed)} removed, {len(binary.exports.added)} added")
    return lines


def _show_files(terminal: Terminal, files: FileChanges) -> None:
    """Print the added, removed and changed files, with the largest of each kind first."""
    for kind, one_sided in (("added", files.added), ("removed", files.removed)):
        by_size = sorted(one_sided, key=lambda file: -file.size)
        lines = [f"{_size(file.size):>10}  {file.path}" for file in by_size]
        _show_section(terminal, f"Files {kind}: {len(lines)}", lines)
    by_growth = sorted(files.changed, key=lambda file: -abs(file.growth))
    lines = [f"{_size(file.growth, '+'):>10}  {file.path}" for file in by_growth]
    _show_section(terminal, f"Files changed: {len(lines)}", lines)
    if not files.paths:
        terminal.say("\nThe two wheels hold the same files.")


def _show_section(terminal: Terminal, heading: str, lines: Sequence[str]) -> None:
    """Print a heading with its first few lines, or nothing if there are no lines."""
    if not lines:
        return
    shown = list(lines[:_MOST_ROWS])
    if len(lines) > _MOST_ROWS:
        shown.append(f"and {len(lines) - _MOST_ROWS} more (--json lists all)")
    terminal.say(f"\n{one_line(heading)}", "bold")
    terminal.say("\n".join(f"  {one_line(line)}" for line in shown))


def _with_signs(delta: Delta) -> list[str]:
    return [f"- {name}" for name in delta.removed] + [f"+ {name}" for name in delta.added]


def _size(count: int, sign: str = "") -> str:
    """Format a number of bytes. With `sign="+"`, a positive number gets its sign too."""
    if abs(count) >= 1e6:
        return f"{count / 1e6:{sign}.1f} MB"
    if abs(count) >= 1e3:
        return f"{count / 1e3:{sign}.1f} kB"
    return f"{count:{sign}d} B"
