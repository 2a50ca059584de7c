"""Defines `rockwheel promote`, which turns a release candidate into the release.

It has the same flags and the same output as `rockwheel split`.
"""

import argparse

from rockwheel.cli.commands.split import add_arguments, show
from rockwheel.cli.flags import read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.core.report import Report
from rockwheel.release.derive import promote
from rockwheel.system.host import Host

__all__ = ["add_arguments", "run", "show"]


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    wheels = expand_wheels(arguments.wheels)
    return promote(host, wheels, settings.output_dir, settings.allowances, overwrite=arguments.replace)
