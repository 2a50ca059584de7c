"""Prints what is wrong with an environment, for the person whose import fails."""

from collections.abc import Sequence
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.markdown import findings_table, wheel_section
from rockwheel.cli.render import show_findings, show_skipped
from rockwheel.core.findings import Finding, by_cause
from rockwheel.core.report import WheelReport
from rockwheel.verification.likeliest_cause import by_likelihood

# They trouble whoever builds against a package, and never an import.
_FOR_MAKERS = ("missing-header", "build-path", "missing-license")


def _for_users(reports: Sequence[WheelReport]) -> list[Finding]:
    return [each for each in by_likelihood(reports) if each.code not in _FOR_MAKERS]


def _about_torch(reports: Sequence[WheelReport]) -> str:
    for report in reports:
        if (name := Path(report.path).name.removesuffix(".dist-info")).lower().startswith("torch-"):
            targets = ", ".join(report.gpu_targets)
            return f"{name} has {f'GPU code for {targets}' if targets else 'no AMD GPU code'}."
    return "torch is not installed here."


def environment_markdown(reports: Sequence[WheelReport]) -> list[str]:
    """The likeliest cause comes first."""
    findings = findings_table(_for_users(reports)) or "No fault was found."
    return [findings + "\n", *(wheel_section(report) for report in reports if not report.ok)]


def show_environment(terminal: Terminal, path: Path, reports: Sequence[WheelReport], *, whole: bool) -> None:
    """`whole` is false if only some distributions were asked for."""
    shown = _for_users(reports)
    ok = all(report.ok for report in reports)
    count = f"{len(reports)} distribution{'s' * (len(reports) != 1)}"
    terminal.say(
        one_line(f"{'OK' if ok else 'BROKEN'}  {short(str(path))} ({count})"),
        "bold green" if ok else "bold red",
    )
    if ok and whole:
        terminal.say(one_line(_about_torch(reports)))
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
    # The other two are skipped for every distribution.
    skipped = (each for report in reports for each in report.skipped)
    show_skipped(terminal, (each for each in skipped if each.check not in ("import", "provenance")))
