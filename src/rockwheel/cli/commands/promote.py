"""Defines `rockwheel promote`, which turns a release candidate into the release.

It has the flags and the output of `rockwheel split`, and also says what no GPU has tested.
"""

import argparse

from rockwheel.cli.commands import split
from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.core.check_options import parse_required
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.release.derive import promote
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    split.add_arguments(parser)
    # This is not the setting `require`, whose checks are those of a build.
    parser.add_argument(
        "--require",
        dest="required",
        action="append",
        default=[],
        metavar="gpu",
        help="publish nothing unless each target has passed `rockwheel test` on a GPU",
    )


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    required = parse_required(arguments.required)
    if set(required) - {"gpu"}:
        raise UsageError("`promote` can require only `gpu`.", "Require other checks of `build` or `verify`.")
    return promote(
        host,
        expand_wheels(arguments.wheels),
        settings.output_dir,
        settings.allowances,
        overwrite=arguments.replace,
        require_gpu=bool(required),
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    split.show(report, arguments, terminal)
    if report.ok:  # A refusal's message names the targets itself.
        for untested in report.details.get("untested", ()):
            line = f"No GPU has tested {untested.target} of {untested.wheel}: {untested.reason}."
            terminal.say(one_line(line), "yellow")
