"""Prints the parts of a report that several commands share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.text import Text

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.dll_tree import leading_to_faults, trees
from rockwheel.cli.escapes import one_line
from rockwheel.cli.grouping import is_valid_device_wheel, split_set_of, summarized
from rockwheel.core.check_options import unmet_requirement
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import Link, PatchResult, WheelReport
from rockwheel.core.secrets import mask

if TYPE_CHECKING:  # verify must not pay for importing the build.
    from rockwheel.build.job_summary import JobSummary

_COLUMN_GAP = 2
_LONGEST_SUBJECT = 200  # A C++ symbol may have thousands of characters. The JSON has them all.
JOB_HEADINGS = ("Project", "Target", "Python", "Result", "Time", "Wheel or log")


def job_row(job: "JobSummary") -> tuple[str, ...]:
    """Return a build job's cells for the table whose headings are JOB_HEADINGS."""
    path = job.wheel or job.log
    result = short(str(path)) if path else mask(job.reason or "")
    return job.project, job.arch, job.python, job.status, f"{job.seconds:.1f} s", result


def show_table(
    terminal: Terminal,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    styles: Mapping[str, str] | None = None,
) -> None:
    """Print a table without breaking any word. If the columns cannot fit, print each row as a block.

    `styles` maps the text of a row's first cell to the row's style.
    """
    safe_rows = [[one_line(cell) for cell in row] for row in rows]
    columns = list(zip(headings, *safe_rows, strict=True))
    widths = _column_widths(columns, terminal.out.width)
    if widths is None:
        _show_blocks(terminal, headings, safe_rows, styles or {})
    else:
        _show_columns(terminal, headings, safe_rows, styles or {}, widths)


def _column_widths(columns: Sequence[Sequence[str]], line_width: int) -> list[int] | None:
    """Return widths that fit the line, or None if even the columns' longest words do not fit side by side."""
    available = line_width - _COLUMN_GAP * (len(columns) - 1)
    longest_words = [max(map(cell_len, " ".join(column).split()), default=0) for column in columns]
    if sum(longest_words) > available:
        return None
    widths = [min(max(map(cell_len, column)), available) for column in columns]
    while sum(widths) > available:
        slack = [width - longest_word for width, longest_word in zip(widths, longest_words, strict=True)]
        widths[slack.index(max(slack))] -= 1
    return widths


def _show_columns(
    terminal: Terminal,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    styles: Mapping[str, str],
    widths: Sequence[int],
) -> None:
    """Print a table with columns of these widths. `styles` maps a row's first cell to the style of the row."""
    from rich.table import Table  # A valid wheel needs no table, and verify's start-up time counts.

    table = Table(box=None, pad_edge=False, padding=(0, _COLUMN_GAP // 2))
    for heading, width in zip(headings, widths, strict=True):
        table.add_column(heading, width=width)
    for row in rows:
        table.add_row(*map(Text, row), style=styles.get(row[0]))
    # rich pads each line to the table's width, so the lines are printed one by one, without the padding.
    for segments in terminal.out.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        terminal.out.print(line, soft_wrap=True)


def _show_blocks(
    terminal: Terminal, headings: Sequence[str], rows: Sequence[Sequence[str]], styles: Mapping[str, str]
) -> None:
    """Print each row's first cell as a title, and its other cells below it as `Heading: cell`."""
    for title, *cells in rows:
        terminal.say(title, styles.get(title, "bold"))
        for heading, cell in zip(headings[1:], cells, strict=True):
            if cell:
                terminal.say(f"  {heading}: {cell}")


def show_settings(terminal: Terminal, settings: Mapping[str, Mapping[str, Any]]) -> None:
    """Print the settings that have a value, from the JSON of `Configured.described`."""
    rows = []
    for name, setting in settings.items():
        value = _as_typed(setting["value"])
        if value:
            rows.append((name, value, setting["from"]))
    show_table(terminal, ("Setting", "Value", "From"), rows)


def _as_typed(value: Any) -> str:
    """Spell a JSON value as a person would type it, with no brackets or quotes."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(_as_typed, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={inner}" for key, inner in value.items() if inner is not None)
    return "" if value is None else str(value)


def show_findings(terminal: Terminal, findings: Iterable[Finding]) -> None:
    """Print one finding for each cause, with its message, its chain of imports and its fix."""
    for finding in summarized(findings):
        style = "bold red" if finding.severity == "error" else "yellow"
        subject = finding.subject
        if len(subject) > _LONGEST_SUBJECT:
            subject = subject[:_LONGEST_SUBJECT] + "..."
        terminal.say(one_line(f"{finding.severity} {finding.code}:{subject}  in {finding.file}"), style)
        _show_detail(terminal, finding.message)
        if len(finding.chain) > 1:
            _show_detail(terminal, f"chain: {' -> '.join(finding.chain)}")
        _show_detail(terminal, f"allowed: {finding.allowed}" if finding.allowed else f"fix: {finding.fix}")


def _show_detail(terminal: Terminal, text: str) -> None:
    """Print an indented message. Further lines get a bar, so that a name with a line break forges none of ours."""
    terminal.say("  " + mask(text).replace("\n", "\n  | "))


def has_conflict(patches: Iterable[PatchResult]) -> bool:
    return any(patch.status == "conflict" for patch in patches)


def show_patches(terminal: Terminal, patches: Sequence[PatchResult], *, written: bool = True) -> None:
    """Print a table of patches.

    If nothing was written, as in a check or after a conflict, a patch that would have changed the tree is said
    to fit.
    """
    if not patches:
        return
    tree_changed = written and not has_conflict(patches)
    rows = []
    for patch in patches:
        files, reason = ", ".join(patch.files), mask(patch.reason)
        detail = (files or reason) if patch.status == "applied" else (reason or files)
        only_fits = patch.status in ("applied", "reverted") and not tree_changed
        rows.append((patch.name, "fits" if only_fits else patch.status, detail))
    show_table(terminal, ("Patch", "Status", "Files or reason"), rows)


def show_sets(terminal: Terminal, wheels: Sequence[WheelReport]) -> None:
    """Print the wheels of a command that publishes a split set whole or not at all.

    A valid device wheel gets one line, and none if its set was refused.
    """
    refused_sets = {split_set_of(wheel) for wheel in wheels if not wheel.ok}
    for wheel in wheels:
        if not is_valid_device_wheel(wheel):
            terminal.say()
            show_wheel(terminal, wheel)
        elif split_set_of(wheel) not in refused_sets:
            show_wheel(terminal, WheelReport(wheel.path))
    if any(wheel.ok and split_set_of(wheel) in refused_sets for wheel in wheels):
        terminal.say("A wheel was refused, so no wheel of its set was published.")


def show_wheel(
    terminal: Terminal,
    wheel: WheelReport,
    *,
    whole_graph: bool = False,
    required: Collection[str] = (),
    shown_elsewhere: Collection[Skipped] = (),
) -> None:
    """Print a wheel's verdict, required files, findings, the imports that lead to a fault, and skipped checks.

    The verdict is INCOMPLETE if a check in `required` did not run. The skipped checks in
    `shown_elsewhere` are left out.
    """
    verdict = "OK" if wheel.ok else "REFUSED"
    if unmet_requirement(required, [wheel]):
        verdict = "INCOMPLETE"
    terminal.say(f"{verdict}  {one_line(short(wheel.path))}", "bold green" if verdict == "OK" else "bold red")
    if wheel.gpu_targets:
        terminal.say(one_line(f"GPU code: {', '.join(wheel.gpu_targets)}"))
    if wheel.required:
        rows = [(file.path, file.shipped_by.kind, file.shipped_by.rule or "") for file in wheel.required]
        show_table(terminal, ("Required file", "Shipped by", "Rule"), rows)
    show_findings(terminal, wheel.findings)
    if whole_graph:
        show_graph(terminal, wheel.links)
    elif not wheel.ok:
        show_graph(terminal, leading_to_faults(wheel.links))
    show_skipped(terminal, (skip for skip in wheel.skipped if skip not in shown_elsewhere))


def show_graph(terminal: Terminal, links: Iterable[Link]) -> None:
    """Print the DLL graph as trees."""
    safe_links = [
        replace(link, importer=one_line(link.importer), target=one_line(link.target)) for link in links
    ]
    for tree in trees(safe_links):
        terminal.out.print(tree)


def show_skipped(terminal: Terminal, skipped: Iterable[Skipped]) -> None:
    """Print each skipped check once, with its reason."""
    for skip in dict.fromkeys(skipped):
        terminal.say(one_line(f"skipped {skip.check}: {mask(skip.reason)}"), "dim")
