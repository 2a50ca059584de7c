import argparse
from collections.abc import Sequence
from typing import Any

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.paths import expand
from rockwheel.cli.render import show_table
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.verification.difference import compare, compare_folders

_MOST_ROWS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a wheel, an output folder, or an index's folder")
    parser.add_argument("new", metavar="NEW")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    old, new = expand([arguments.old]), expand([arguments.new])
    for pattern, paths in ((arguments.old, old), (arguments.new, new)):
        if len(paths) > 1:
            raise UsageError(f"{pattern} matches {len(paths)} files.", "Name one wheel on each side.")
    if old[0].is_dir() != new[0].is_dir():
        raise UsageError("One side is a folder, and the other is not.", "Give two wheels or two folders.")
    if old[0].is_dir():
        return Report(details=compare_folders(old[0], new[0]))
    return Report(details={"diff": compare(old[0], new[0])})


def _size(count: int, sign: str = "") -> str:
    scale, unit = next((each for each in ((1e6, "MB"), (1e3, "kB")) if abs(count) >= each[0]), (1, "B"))
    return f"{count / scale:{sign}.{int(scale > 1)}f} {unit}"


def _section(terminal: Terminal, heading: str, lines: Sequence[str]) -> None:
    if lines:
        terminal.say(f"\n{one_line(heading)}", "bold")
        more = [f"and {len(lines) - _MOST_ROWS} more (--json lists all)"] * (len(lines) > _MOST_ROWS)
        terminal.say("\n".join(f"  {one_line(line)}" for line in [*lines[:_MOST_ROWS], *more]))


def _signed(delta: dict[str, list[str]]) -> list[str]:
    return [f"- {name}" for name in delta["removed"]] + [f"+ {name}" for name in delta["added"]]


def _growth(row: dict[str, Any]) -> int:
    return int(row["new_size"] - row["old_size"])


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    details = report.details
    if "diff" in details:
        _show_diff(terminal, details["diff"])
        return
    telling = [diff for diff in details["diffs"] if _has_news(diff)]
    for diff in telling:
        terminal.say(f"\n{one_line(short(diff['new']['path']))}", "bold")
        _show_diff(terminal, diff)
    if rest := len(details["diffs"]) - len(telling):
        terminal.say(f"\nWheels that differ in nothing but versions: {rest}")
    for key in ("added", "removed"):
        _section(terminal, f"Wheels {key}", list(map(short, details[f"wheels_{key}"])))


def _requirement_changes(diff: dict[str, Any]) -> dict[str, list[str]]:
    """Without the pins that only follow the wheel's own version."""
    removed, added = (
        {text.replace(diff[side]["version"], "*"): text for text in diff["requirements"][key]}
        for side, key in (("old", "removed"), ("new", "added"))
    )
    return {
        "removed": [text for key, text in removed.items() if key not in added],
        "added": [text for key, text in added.items() if key not in removed],
    }


def _has_news(diff: dict[str, Any]) -> bool:
    paths = (row["path"] for rows in diff["files"].values() for row in rows)
    gone, new = ({text.partition("==")[0] for text in side} for side in diff["requirements"].values())
    changed = any(not path.endswith((".dist-info/METADATA", ".dist-info/RECORD")) for path in paths)
    return changed or gone != new or any(diff["errors"].values())


def _show_diff(terminal: Terminal, diff: dict[str, Any]) -> None:
    rows = [
        (
            name,
            side["version"],
            " ".join(side["tags"]),
            str(side["files"]),
            _size(side["size"]),
            _size(side["unpacked_size"]),
        )
        for name, side in (("old", diff["old"]), ("new", diff["new"]))
    ]
    show_table(terminal, ("", "Version", "Tags", "Files", "Size", "Unpacked"), rows)
    _section(terminal, "Errors", _signed(diff["errors"]))
    _section(terminal, "GPU targets", _signed(diff["gpu_targets"]))
    _section(terminal, "Requirements", _signed(_requirement_changes(diff)))
    for binary in diff["binaries"]:
        lines = [f"imports {', '.join(_signed(binary['imports']))}"] * any(binary["imports"].values())
        lines += [f"GPU code {', '.join(_signed(binary['gpu_targets']))}"] * any(
            binary["gpu_targets"].values()
        )
        gone, new = binary["exports"]["removed"], binary["exports"]["added"]
        lines += [f"exports: {len(gone)} removed, {len(new)} added"] * bool(gone or new)
        _section(terminal, binary["path"], lines)
    files = diff["files"]
    for key in ("added", "removed"):
        largest = sorted(files[key], key=lambda row: -row["size"])
        _section(
            terminal,
            f"Files {key}: {len(largest)}",
            [f"{_size(row['size']):>10}  {row['path']}" for row in largest],
        )
    changed = sorted(files["changed"], key=lambda row: -abs(_growth(row)))
    _section(
        terminal,
        f"Files changed: {len(changed)}",
        [f"{_size(_growth(row), '+'):>10}  {row['path']}" for row in changed],
    )
    if not any(files.values()):
        terminal.say("\nThe two wheels hold the same files.")
