"""Prints what is wrong with an environment, for the person whose import fails."""

from collections.abc import Sequence
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.render import show_findings
from rockwheel.core.findings import by_cause
from rockwheel.core.report import WheelReport
from rockwheel.verification.likeliest_cause import by_likelihood

# They trouble whoever builds against a package, and never an import.
_FOR_MAKERS = ("missing-header", "build-path", "missing-license")


def show_environment(terminal: Terminal, path: Path, reports: Sequence[WheelReport]) -> None:
    findings = by_likelihood(reports)
    shown = [each for each in findings if each.code not in _FOR_MAKERS]
    ok = all(report.ok for report in reports)
    count = f"{len(reports)} distribution{'s' * (len(reports) != 1)}"
    terminal.say(
        one_line(f"{'OK' if ok else 'BROKEN'}  {short(str(path))} ({count})"),
        "bold green" if ok else "bold red",
    )
    if not ok:
        (first, *same), *others = by_cause(shown)
        terminal.say(one_line(f"Likeliest cause: {first.message}"), "bold")
        terminal.say(one_line(f"Fix: {first.fix}"), "bold")
        terminal.say(
            one_line(f"({first.code}:{first.subject}{f', and {len(same)} more like it' if same else ''})"),
            "dim",
        )
        if shown := [each for group in others for each in group]:
            terminal.say("\nAlso found:")
    show_findings(terminal, shown)
    if hidden := sum(each.code in _FOR_MAKERS for each in findings):
        terminal.say(f"Warnings about headers, CMake files or licences, shown by --json: {hidden}", "dim")
    # The other two are skipped for every distribution.
    skipped = (
        each for report in reports for each in report.skipped if each.check not in ("import", "provenance")
    )
    for each in dict.fromkeys(skipped):
        terminal.say(one_line(f"skipped {each.check}: {each.reason}"), "dim")
