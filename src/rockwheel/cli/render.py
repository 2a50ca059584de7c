"""Prints the parts of a report that several commands share."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.text import Text

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.dll_tree import leading_to_faults, trees
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult, WheelReport
from rockwheel.core.secrets import mask

JOB_HEADINGS = ("Project", "Target", "Python", "Result", "Time", "Wheel or log")


def job_row(job: dict[str, Any]) -> tuple[str, ...]:
    where = short(job.get("wheel") or job.get("log") or job.get("reason") or "")
    return job["project"], job["arch"], job["python"], job["status"], f"{job.get('seconds', 0):.1f} s", where


def show_table(terminal: Terminal, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.table import Table  # a sound wheel needs no table, and verify's start-up counts

    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(mask(cell)) for cell in row))
    for line in terminal.out.render_lines(table, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        terminal.out.print(text, soft_wrap=True)


def show_findings(terminal: Terminal, findings: Iterable[Finding]) -> None:
    for finding in sorted(findings, key=lambda finding: finding.severity):
        style = "bold red" if finding.severity == "error" else "yellow"
        terminal.say(f"{finding.severity} {finding.code}:{finding.subject}  in {finding.file}", style)
        terminal.say(f"  {finding.message}")
        if len(finding.chain) > 1:
            terminal.say(f"  chain: {' -> '.join(finding.chain)}")
        terminal.say(f"  allowed: {finding.allowed}" if finding.allowed else f"  fix: {finding.fix}")


def has_conflict(patches: Iterable[PatchResult]) -> bool:
    return any(patch.status == "conflict" for patch in patches)


def show_patches(terminal: Terminal, patches: Sequence[PatchResult]) -> None:
    if patches:
        held_back = {"applied": "fits", "reverted": "fits"} if has_conflict(patches) else {}
        rows = [
            (patch.name, held_back.get(patch.status, patch.status), patch.reason or ", ".join(patch.files))
            for patch in patches
        ]
        show_table(terminal, ("Patch", "Status", "Files or reason"), rows)


def show_wheel(terminal: Terminal, wheel: WheelReport, *, whole_graph: bool = False) -> None:
    terminal.say(
        f"{'OK' if wheel.ok else 'REFUSED'}  {short(wheel.path)}", "bold green" if wheel.ok else "bold red"
    )
    if wheel.gpu_targets:
        terminal.say(f"GPU code: {', '.join(wheel.gpu_targets)}")
    if wheel.required:
        rows = [(file.path, file.shipped_by.kind, file.shipped_by.rule or "") for file in wheel.required]
        show_table(terminal, ("Required file", "Shipped by", "Rule"), rows)
    show_findings(terminal, wheel.findings)
    if whole_graph or not wheel.ok:
        for tree in trees(wheel.links if whole_graph else leading_to_faults(wheel.links)):
            terminal.out.print(tree)
    for skipped in wheel.skipped:
        terminal.say(f"skipped {skipped.check}: {skipped.reason}", "dim")
