"""Defines `rockwheel split`, which turns fat wheels into host wheels and device wheels."""

import argparse
from dataclasses import replace

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.cli.render import show_findings, show_sets
from rockwheel.core.report import Report
from rockwheel.release.derive import split
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", metavar="WHEEL_OR_DIR", help="wildcards are expanded")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="overwrite a release, or a wheel that this command did not make",
    )
    add_settings(parser, ("output_dir", "allow"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    wheels = expand_wheels(arguments.wheels)
    return split(host, wheels, settings.output_dir, settings.allowances, overwrite=arguments.replace)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print the published wheels, or else only what kept them from being published."""
    wheels = [wheel for wheel in report.wheels or () if wheel.ok == report.ok]
    # The reasons for a skipped check advise flags of `verify`, so only the checks' names are shown.
    show_sets(terminal, [replace(wheel, skipped=()) for wheel in wheels])
    show_findings(terminal, report.findings or ())
    if report.ok:
        checks = sorted({skipped.check for wheel in wheels for skipped in wheel.skipped})
        terminal.say(f"\nSkipped checks: {', '.join(checks)}. `rockwheel test` imports the wheels.", "dim")
    else:
        terminal.say("Nothing was published.")
