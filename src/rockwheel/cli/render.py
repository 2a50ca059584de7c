"""Prints the parts of a report that several commands share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.dll_tree import leading_to_faults, trees
from rockwheel.cli.escapes import one_line
from rockwheel.cli.grouping import is_valid_device_wheel, set_of, summarized
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import Link, PatchResult, WheelReport
from rockwheel.core.required_checks import unmet_requirement
from rockwheel.core.secrets import mask

_GAP = 2
_LONGEST_SUBJECT = 200  # a C++ symbol may have thousands of characters; JSON has them all
JOB_HEADINGS = ("Project", "Target", "Python", "Result", "Time", "Wheel or log")


def job_row(job: dict[str, Any]) -> tuple[str, ...]:
    where = short(job.get("wheel") or job.get("log") or job.get("reason") or "")
    return job["project"], job["arch"], job["python"], job["status"], f"{job.get('seconds', 0):.1f} s", where


def show_table(
    terminal: Terminal,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    styles: Mapping[str, str] | None = None,
) -> None:
    """No word is broken: where columns cannot fit, each row is a block. `styles` colours a row by its first cell."""
    from rich.table import Table  # a valid wheel needs no table, and verify's start-up counts

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = _widths(list(zip(headings, *cells, strict=True)), terminal.out.width)
    if widths is None:
        for first, *rest in cells:
            terminal.say(first, (styles or {}).get(first, "bold"))
            for heading, cell in zip(headings[1:], rest, strict=True):
                if cell:
                    terminal.say(f"  {heading}: {cell}")
        return
    table = Table(box=None, pad_edge=False, padding=(0, _GAP // 2))
    for heading, width in zip(headings, widths, strict=True):
        table.add_column(heading, width=width)
    for row in cells:
        table.add_row(*map(Text, row), style=(styles or {}).get(row[0]))
    for line in terminal.out.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        terminal.out.print(text, soft_wrap=True)


def _widths(columns: Sequence[Sequence[str]], room: int) -> list[int] | None:
    """None if even the longest words do not fit side by side."""
    widths = [max(map(cell_len, column)) for column in columns]
    least = [max(map(cell_len, " ".join(column).split()), default=0) for column in columns]
    room -= _GAP * (len(columns) - 1)
    if sum(least) > room:
        return None
    widths = [min(width, room) for width in widths]
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda index: widths[index] - least[index])] -= 1
    return widths


def show_settings(terminal: Terminal, settings: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [(name, _spelled(row["value"]), row["from"]) for name, row in settings.items()]
    show_table(terminal, ("Setting", "Value", "From"), [row for row in rows if row[1]])


def _spelled(value: Any) -> str:
    """As a person would write it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={each}" for key, each in value.items() if each is not None)
    return "" if value is None else str(value)


def show_findings(terminal: Terminal, findings: Iterable[Finding]) -> None:
    for finding in summarized(findings):
        style = "bold red" if finding.severity == "error" else "yellow"
        subject = finding.subject[:_LONGEST_SUBJECT] + "..." * (len(finding.subject) > _LONGEST_SUBJECT)
        terminal.say(one_line(f"{finding.severity} {finding.code}:{subject}  in {finding.file}"), style)
        _show_detail(terminal, finding.message)
        if len(finding.chain) > 1:
            _show_detail(terminal, f"chain: {' -> '.join(finding.chain)}")
        _show_detail(terminal, f"allowed: {finding.allowed}" if finding.allowed else f"fix: {finding.fix}")


def _show_detail(terminal: Terminal, text: str) -> None:
    """Further lines are marked, since a name in the text may hold a line break."""
    terminal.say("  " + mask(text).replace("\n", "\n  | "))


def has_conflict(patches: Iterable[PatchResult]) -> bool:
    return any(patch.status == "conflict" for patch in patches)


def show_patches(terminal: Terminal, patches: Sequence[PatchResult], *, written: bool = True) -> None:
    if patches:
        held_back = {} if written and not has_conflict(patches) else {"applied": "fits", "reverted": "fits"}
        rows = []
        for patch in patches:
            files = ", ".join(patch.files)
            detail = (files or patch.reason) if patch.status == "applied" else (patch.reason or files)
            rows.append((patch.name, held_back.get(patch.status, patch.status), detail))
        show_table(terminal, ("Patch", "Status", "Files or reason"), rows)


def show_sets(terminal: Terminal, wheels: Sequence[WheelReport]) -> None:
    """For a command that publishes a split set whole or not at all."""
    refused = {set_of(wheel) for wheel in wheels if not wheel.ok}
    for wheel in wheels:
        if not is_valid_device_wheel(wheel):
            terminal.say()
            show_wheel(terminal, wheel)
        elif set_of(wheel) not in refused:
            show_wheel(terminal, WheelReport(wheel.path))
    if any(wheel.ok and set_of(wheel) in refused for wheel in wheels):
        terminal.say("No wheel of a refused one's set was published.")


def show_wheel(
    terminal: Terminal,
    wheel: WheelReport,
    *,
    whole_graph: bool = False,
    required: Collection[str] = (),
    said: Collection[Skipped] = (),
) -> None:
    """`required` names the checks without which the wheel is not OK. The skips in `said` are left out."""
    verdict = "INCOMPLETE" if unmet_requirement(required, [wheel]) else "OK" if wheel.ok else "REFUSED"
    terminal.say(f"{verdict}  {one_line(short(wheel.path))}", "bold green" if verdict == "OK" else "bold red")
    if wheel.gpu_targets:
        terminal.say(one_line(f"GPU code: {', '.join(wheel.gpu_targets)}"))
    if wheel.required:
        rows = [(file.path, file.shipped_by.kind, file.shipped_by.rule or "") for file in wheel.required]
        show_table(terminal, ("Required file", "Shipped by", "Rule"), rows)
    show_findings(terminal, wheel.findings)
    if whole_graph or not wheel.ok:
        show_graph(terminal, wheel.links if whole_graph else leading_to_faults(wheel.links))
    show_skipped(terminal, (each for each in wheel.skipped if each not in said))


def show_graph(terminal: Terminal, links: Iterable[Link]) -> None:
    spelled = [replace(it, importer=one_line(it.importer), target=one_line(it.target)) for it in links]
    for tree in trees(spelled):
        terminal.out.print(tree)


def show_skipped(terminal: Terminal, skipped: Iterable[Skipped]) -> None:
    for each in dict.fromkeys(skipped):
        terminal.say(one_line(f"skipped {each.check}: {each.reason}"), "dim")
