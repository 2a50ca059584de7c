import argparse
from dataclasses import replace

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.cli.render import show_sets
from rockwheel.core.report import Report
from rockwheel.release.derive import split
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", metavar="WHEEL_OR_DIR", help="wildcards are expanded")
    add_settings(parser, ("output_dir", "allow"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    return split(host, expand_wheels(arguments.wheels), settings.output_dir, settings.allowances)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    # The reasons for a skip advise flags of `verify`, so only the names are shown.
    wheels = [wheel for wheel in report.wheels or () if wheel.ok == report.ok]
    show_sets(terminal, [replace(wheel, skipped=()) for wheel in wheels])
    if report.ok:
        skipped = sorted({each.check for wheel in wheels for each in wheel.skipped})
        terminal.say(f"\nSkipped checks: {', '.join(skipped)}. `rockwheel test` imports the wheels.", "dim")
    else:
        terminal.say("Nothing was published.")
