"""Defines `rockwheel index`, which writes a pip index of an output folder and says how to install from it."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.errors import as_one
from rockwheel.core.report import Report
from rockwheel.release.index import write_index
from rockwheel.release.index.folders import folders_to_index
from rockwheel.release.index.install_commands import Installation, installations
from rockwheel.release.index.result import IndexResult
from rockwheel.release.wheel_sets import set_key
from rockwheel.system.host import Host


@dataclass(frozen=True)
class IndexSummary:
    """One entry under `indexes` in the JSON report. The lists of strings hold file names."""

    path: Path
    files: list[str]
    added: list[str]
    repaired: list[str]
    retired: list[str]
    install: list[Installation]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="OUT", help="the output folder of a build")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="let a published name get other bytes, and serve retired wheels again",
    )
    add_settings(parser, ("keep", "allow"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    indexes = [
        write_index(host, folder, replace=arguments.replace, keep=settings.keep, allow=settings.allowances)
        for folder in folders_to_index(arguments.folder.resolve())
    ]
    return Report(
        error=as_one([error for index in indexes for error in index.unreadable]),
        findings=tuple(finding for index in indexes for finding in index.refused),
        details={"indexes": [_summarize(index) for index in indexes]},
    )


def _summarize(index: IndexResult) -> IndexSummary:
    install = installations(index.main_wheels, f"{index.path.as_uri()}/")
    return IndexSummary(index.path, index.files, index.added, index.repaired, index.retired, install)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the indexes, then what each one retired and how to install from it."""
    indexes: list[IndexSummary] = report.details["indexes"]
    rows = []
    for index in indexes:
        counts = [str(len(names)) for names in (index.files, index.added, index.repaired, index.retired)]
        rows.append((short(str(index.path)), *counts))
    show_table(terminal, ("Index", "Wheels", "New", "Repaired", "Retired"), rows)
    for index in indexes:
        if index.retired:
            retired_sets = {set_key(Path(name)) for name in index.retired}
            pins = sorted({f"{key.project}=={key.version}" for key in retired_sets})
            terminal.say(one_line(f"Retired from {short(str(index.path))}: {', '.join(pins)}"))
        _show_install_commands(terminal, index.install)
    if any(index.install for index in indexes):
        terminal.say(
            "\nRun both commands, with pip or with `uv pip`, and with ROCM_INDEX set to AMD's index.\n"
            "On another machine, replace the file: URL by the address at which you serve that folder.",
            "dim",
        )
    show_findings(terminal, report.findings or ())


def _show_install_commands(terminal: Terminal, installations: list[Installation]) -> None:
    """Print each pair of commands once, under the Pythons and the GPU that it is for."""
    pythons_by_commands = defaultdict(list)
    for installation in installations:
        pythons_by_commands[installation.target, tuple(installation.commands)].append(installation.python)
    for (target, commands), pythons in pythons_by_commands.items():
        gpu = f" and {target}" if target else ""
        terminal.say("\n" + one_line(f"To install for Python {', '.join(pythons)}{gpu}:"))
        for command in commands:
            terminal.say(one_line(f"  {command}"))
