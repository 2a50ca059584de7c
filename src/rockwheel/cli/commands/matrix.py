import argparse
import json

from rockwheel.build.matrix import matrix
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, ("ref", "arch", "python"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    return Report(details={"matrix": {"include": matrix(read_settings(arguments, host).settings, host)}})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    print(json.dumps(report.details["matrix"]))  # one line, for $GITHUB_OUTPUT
