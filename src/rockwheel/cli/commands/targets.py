"""Implements `rockwheel targets`, which lists the GPU targets with their cards and families."""

import argparse

from rockwheel import data
from rockwheel.cli.console import Terminal
from rockwheel.cli.render import show_table
from rockwheel.core.report import Report
from rockwheel.core.targets import Target
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command has no flags of its own."""


def run(arguments: argparse.Namespace, host: Host) -> Report:
    table = data.target_table()
    return Report(details={"targets": list(table.targets.values()), "families": table.families})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    targets: list[Target] = report.details["targets"]
    rows = [
        (target.name, target.cards, "yes" if target.images else "no", " ".join(target.families))
        for target in targets
    ]
    show_table(terminal, ("Target", "Cards", "Flash attention", "Families"), rows)
