"""Implements `rockwheel test`, which imports finished wheels and runs their smoke tests."""

import argparse

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.cli.render import show_wheel
from rockwheel.core.report import Report
from rockwheel.release.run_tests import run_tests
from rockwheel.sample.stubs import find_stubs
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", metavar="WHEEL_OR_DIR", help="wildcards are expanded")
    parser.add_argument("--sample", action="store_true", help="use the sample's stub SDK")
    locations = ("index_url", "find_links", "sdk_site", "work_dir")
    add_settings(parser, ("arch", "python", "require", "allow", "recipe", *locations))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    wheels = expand_wheels(arguments.wheels)
    arguments.require = settings.require  # `show` needs these too, and a settings file may have named them.
    if arguments.sample:
        settings = settings.model_copy(update={"sdk_site": find_stubs(host).site})
    return run_tests(host, settings, [wheel.absolute() for wheel in wheels])


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    for wheel in report.wheels or ():
        terminal.say()
        show_wheel(terminal, wheel, required=arguments.require)
