import argparse
from dataclasses import asdict

from rockwheel import data
from rockwheel.cli.console import Terminal
from rockwheel.cli.render import show_table
from rockwheel.core.report import Report
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(arguments: argparse.Namespace, host: Host) -> Report:
    table = data.target_table()
    return Report(details={"targets": list(map(asdict, table.targets.values())), "families": table.families})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    rows = [
        (target["name"], target["cards"], "yes" if target["images"] else "no", " ".join(target["families"]))
        for target in report.details["targets"]
    ]
    show_table(terminal, ("Target", "Cards", "Flash attention", "Families"), rows)
