"""Defines `rockwheel matrix`, which prints the jobs of a nightly run and can pin them in a plan."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from rockwheel.build.nightly.matrix import MatrixJob, matrix
from rockwheel.build.nightly.pinned_jobs import PinnedJob, pin_jobs
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host

_MATRIX_SETTINGS = ("ref", "arch", "python")
_PLAN_SETTINGS = (
    "source",
    "rocm_sdk_version",
    "release_type",
    "cherry_pick",
    "allow",
    "index_url",
    "find_links",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pin",
        type=Path,
        metavar="DIR",
        help="make one job for each ref, and write its pinned settings here",
    )
    add_settings(parser, (*_MATRIX_SETTINGS, *_PLAN_SETTINGS))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    cells = matrix(settings, host)
    jobs: Sequence[MatrixJob | PinnedJob] = cells
    if arguments.pin:
        jobs = pin_jobs(settings, host, cells, arguments.pin.resolve())
    return Report(details={"matrix": {"include": jobs}})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print the matrix as one line of JSON, which is what `$GITHUB_OUTPUT` takes."""
    print(json.dumps(report.to_json()["matrix"]))
