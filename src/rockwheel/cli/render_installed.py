"""Prints what is wrong with an environment, for the person whose import fails."""

from collections.abc import Sequence
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.markdown import findings_table, wheel_section
from rockwheel.cli.render import show_findings, show_skipped
from rockwheel.core.findings import Finding, FindingCode, by_cause
from rockwheel.core.report import WheelReport
from rockwheel.verification.likeliest_cause import by_likelihood

# These trouble whoever builds against a package, and never an import.
_ONLY_FOR_DEVELOPERS: tuple[FindingCode, ...] = ("missing-header", "build-path", "missing-license")
_SKIPPED_FOR_EVERY_DISTRIBUTION = ("import", "provenance")


def show_environment(terminal: Terminal, path: Path, reports: Sequence[WheelReport], *, whole: bool) -> None:
    """Print the verdict, the likeliest cause and the other findings. `whole` is false if only some were checked."""
    findings = _findings_for_users(reports)
    count = "1 distribution" if len(reports) == 1 else f"{len(reports)} distributions"
    environment = one_line(f"{short(str(path))} ({count})")
    if all(report.ok for report in reports):
        terminal.say(f"OK  {environment}", "bold green")
        if whole:
            terminal.say(one_line(_sentence_about_torch(reports)))
    else:
        terminal.say(f"BROKEN  {environment}", "bold red")
        likeliest, *other_groups = by_cause(findings)
        _show_likeliest_cause(terminal, likeliest)
        findings = [finding for group in other_groups for finding in group]
        if findings:
            terminal.say("\nAlso found:")
    show_findings(terminal, findings)
    skips = (skipped for report in reports for skipped in report.skipped)
    show_skipped(
        terminal, (skipped for skipped in skips if skipped.check not in _SKIPPED_FOR_EVERY_DISTRIBUTION)
    )


def environment_markdown(reports: Sequence[WheelReport]) -> list[str]:
    """Return a table of the findings with the likeliest cause first, and a section for each broken distribution."""
    table = findings_table(_findings_for_users(reports)) or "No fault was found."
    return [table + "\n", *(wheel_section(report) for report in reports if not report.ok)]


def _findings_for_users(reports: Sequence[WheelReport]) -> list[Finding]:
    return [finding for finding in by_likelihood(reports) if finding.code not in _ONLY_FOR_DEVELOPERS]


def _show_likeliest_cause(terminal: Terminal, group: Sequence[Finding]) -> None:
    """Print the first of a group of findings that share a cause, with its fix and its name for `--allow`."""
    first, *similar = group
    name = f"{first.code}:{first.subject}"
    if similar:
        name += f", and {len(similar)} more like it"
    terminal.say(one_line(f"Likeliest cause: {first.message}"), "bold")
    terminal.say(one_line(f"Fix: {first.fix}"), "bold")
    terminal.say(one_line(f"({name})"), "dim")


def _sentence_about_torch(reports: Sequence[WheelReport]) -> str:
    """Say which cards the installed torch has code for, since a sound environment may still not suit the user's."""
    for report in reports:
        name = Path(report.path).name.removesuffix(".dist-info")
        if not name.lower().startswith("torch-"):
            continue
        if report.gpu_targets:
            return f"{name} has GPU code for {', '.join(report.gpu_targets)}."
        return f"{name} has no AMD GPU code."
    return "torch is not installed here."
