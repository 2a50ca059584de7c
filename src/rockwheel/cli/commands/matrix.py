import argparse
import json
from pathlib import Path

from rockwheel.build.nightly.matrix import matrix
from rockwheel.build.nightly.pinned_jobs import pin_jobs
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host

_PINNED = ("source", "rocm_sdk_version", "release_type", "cherry_pick", "allow", "index_url", "find_links")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pin",
        type=Path,
        metavar="DIR",
        help="make one job for each ref, and write its pinned settings here",
    )
    add_settings(parser, ("ref", "arch", "python", *_PINNED))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    jobs = matrix(settings, host)
    if arguments.pin:
        jobs = pin_jobs(settings, host, jobs, arguments.pin.resolve())
    return Report(details={"matrix": {"include": jobs}})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    print(json.dumps(report.details["matrix"]))  # one line, for $GITHUB_OUTPUT
