import argparse
from dataclasses import replace

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.cli.render import show_wheel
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
    for wheel in report.wheels or ():
        if wheel.ok == report.ok:
            # What a device wheel skips, its host wheel says too.
            show_wheel(terminal, wheel if wheel.binaries else replace(wheel, gpu_targets=(), skipped=()))
    if not report.ok:
        terminal.say("Nothing was published.")
