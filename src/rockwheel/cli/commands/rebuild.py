"""Implements `rockwheel rebuild`, which builds a wheel again from its record and compares the bytes."""

import argparse
import json

from rockwheel.build.rebuilding.request import Comparison, rebuild
from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand
from rockwheel.cli.render import has_conflict, show_findings, show_patches, show_sets
from rockwheel.config.settings import BUILD_SETTINGS
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.system.text import absolute

_MOST_FILES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s WHEEL [--pytorch-dir DIR | --sample [DIR]] [flags]"
    parser.epilog = (
        "The record decides what is built. These settings describe the machine, or say where to look."
    )
    parser.add_argument("wheel", metavar="WHEEL", help="a wheel that rockwheel has built")
    parser.add_argument(
        "--sample",
        nargs="?",
        const="",
        metavar="DIR",
        help="take the commit from the sample, or your copy of it",
    )
    parser.add_argument("--anyway", action="store_true", help="build even if a recorded input cannot be had")
    parser.add_argument("--dry-run", action="store_true", help="print the record, and fetch nothing")
    add_settings(parser, BUILD_SETTINGS)


def run(arguments: argparse.Namespace, host: Host) -> Report:
    wheels = expand([arguments.wheel])
    if len(wheels) > 1:
        raise UsageError(f"{arguments.wheel} matches {len(wheels)} files.", "Name one wheel.")
    return rebuild(
        host,
        read_settings(arguments, host),
        absolute(wheels[0]),
        sample=arguments.sample,
        anyway=arguments.anyway,
        dry_run=arguments.dry_run,
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print what stopped the build or refused its wheel, and then the verdict."""
    comparison: Comparison = report.details["rebuild"]
    if arguments.dry_run:
        terminal.say(json.dumps(comparison.record.to_json(), indent=1))
        return
    if has_conflict(report.patches or ()):
        show_patches(terminal, report.patches or ())
    show_findings(terminal, [finding for finding in report.findings or () if finding.severity == "error"])
    if not all(wheel.ok for wheel in report.wheels or ()):
        show_sets(terminal, report.wheels or ())
    if comparison.new_wheel is None:
        return
    given = one_line(short(str(comparison.wheel)))
    if comparison.identical:
        terminal.say(f"\nIDENTICAL  The new wheel has the same bytes as {given}", "bold green")
    else:
        terminal.say(f"\nDIFFERENT  The new wheel differs from {given}", "bold red")
        _show_differences(terminal, comparison)
    terminal.say(f"New wheel: {one_line(short(str(comparison.new_wheel)))}")


def _show_differences(terminal: Terminal, comparison: Comparison) -> None:
    if comparison.changes:
        terminal.say("Inputs that differ:")
    for change in comparison.changes:
        terminal.say(f"  {one_line(str(change))}")
    files = comparison.files
    if not files:
        terminal.say("Both hold the same files, so another tool has packed the given wheel again.")
        return
    terminal.say(f"Files that differ: {len(files)}")
    for name in files[:_MOST_FILES]:
        terminal.say(f"  {one_line(name)}")
    if len(files) > _MOST_FILES:
        terminal.say(f"  and {len(files) - _MOST_FILES} more (--json lists all)")
    if comparison.record.settings.debug:
        terminal.say(
            "The binaries of a --debug build differ between folders, since their symbols name the checkout."
        )
