"""Implements `rockwheel sample`, which writes an editable copy of the sample."""

import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.core.report import Report
from rockwheel.sample.settings import write_sample
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    """Write the sample into the folder that the user named."""
    folder = arguments.folder.resolve()
    write_sample(host, folder)
    return Report(details={"path": str(folder)})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print the command that builds the new copy."""
    folder = short(report.details["path"])
    terminal.say(f'Wrote the sample. Build it with: rockwheel build --sample "{folder}" --arch gfx1201')
