"""Implements `rockwheel doctor`, which checks this machine and prints the fix for each fault."""

import argparse
from dataclasses import replace

from rockwheel.build.planning.host_check import examine, refusal
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_table
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.toolchain.doctor import HostCheck

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, ("python", "work_dir", "sdk_site", "winsysroot"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    """Run the checks without downloading anything. Only a check with the status `error` fails the command."""
    settings = read_settings(arguments, host).settings
    checks = examine(settings, replace(host, may_fetch=False))
    return Report(error=refusal(checks), details={"checks": checks})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the checks that ran, then the skipped ones grouped by reason, and then the fixes."""
    checks: list[HostCheck] = report.details["checks"]
    rows = [(check.status, check.name, check.message) for check in checks if check.status != "skipped"]
    show_table(terminal, ("Status", "Check", "Found"), rows, _STYLES)

    skipped_by_reason: dict[str, list[str]] = {}
    for check in checks:
        if check.status == "skipped":
            skipped_by_reason.setdefault(check.message, []).append(check.name)
    for reason, names in skipped_by_reason.items():
        terminal.say(f"skipped {', '.join(names)}: {reason}", "dim")

    # The fixes stand outside the table, so that a command can be copied in one piece.
    fixes = [f"fix {check.name}: {check.fix}" for check in checks if check.fix]
    if fixes:
        terminal.say("\n".join(["", *fixes]))
