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
from rockwheel.release.index.page.write import write_install_pages
from rockwheel.release.index.record import Pin
from rockwheel.release.index.result import IndexResult
from rockwheel.release.index.yanks import read_yank_flags
from rockwheel.system.host import Host


@dataclass(frozen=True)
class IndexSummary:
    """One entry under `indexes` in the JSON report. The lists of strings hold file names."""

    path: Path
    page: Path | None
    """This is None if the user's own files have the names that the page can take."""
    files: list[str]
    added: list[str]
    repaired: list[str]
    retired: list[str]
    yanked: list[str]
    install: list[Installation]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="OUT", help="the output folder of a build")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="let a published name get other bytes, and serve retired wheels again",
    )
    parser.add_argument(
        "--yank",
        action="append",
        default=[],
        metavar="VERSION",
        help="make installers pass over VERSION or PROJECT==VERSION, and its device wheels",
    )
    parser.add_argument("--reason", metavar="TEXT", help="tell users why --yank was needed")
    parser.add_argument("--unyank", action="append", default=[], metavar="VERSION", help="take a yank back")
    add_settings(parser, ("keep", "allow", "index_url"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    output = arguments.folder.resolve()
    folders = folders_to_index(output)
    yanks = read_yank_flags(host.progress, folders, arguments.yank, arguments.unyank, arguments.reason)
    indexes = [
        write_index(
            host,
            folder,
            replace=arguments.replace,
            keep=settings.keep,
            allow=settings.allowances,
            yanks=yanks,
            rocm_index=settings.index_url,
        )
        for folder in folders
    ]
    pages = write_install_pages(host, output, folders)
    return Report(
        error=as_one([error for index in indexes for error in index.unreadable]),
        findings=tuple(finding for index in indexes for finding in index.refused),
        details={
            "indexes": [_summarize(index, pages[index.path.parent]) for index in indexes],
            "page": pages[output],
        },
    )


def _summarize(index: IndexResult, page: Path | None) -> IndexSummary:
    install = installations(index.installable, f"{index.path.as_uri()}/")
    return IndexSummary(
        index.path, page, index.files, index.added, index.repaired, index.retired, index.yanked, install
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the indexes, then what each one retired or has yanked, and how to install from it."""
    indexes: list[IndexSummary] = report.details["indexes"]
    rows = []
    for index in indexes:
        counts = [str(len(names)) for names in (index.files, index.added, index.repaired, index.retired)]
        rows.append((short(str(index.path)), *counts))
    show_table(terminal, ("Index", "Wheels", "New", "Repaired", "Retired"), rows)
    for index in indexes:
        _show_versions(terminal, f"Retired from {short(str(index.path))}", index.retired)
        _show_versions(terminal, f"Yanked in {short(str(index.path))}", index.yanked)
        _show_install_commands(terminal, index.install)
    if any(index.install for index in indexes):
        terminal.say(
            "\nRun the commands in order, with pip or with `uv pip`, and with ROCM_INDEX set to AMD's index.\n"
            "On another machine, replace the file: URL by the address at which you serve that folder.",
            "dim",
        )
    if report.details["page"]:
        terminal.say(
            "\n"
            + one_line(
                f"Your users can take their commands from the page {short(str(report.details['page']))}"
            )
        )
    show_findings(terminal, report.findings or ())


def _show_versions(terminal: Terminal, label: str, file_names: list[str]) -> None:
    """Print the versions that these wheels belong to, if there are any."""
    pins = sorted({Pin.of(Path(name)) for name in file_names})
    if pins:
        terminal.say(one_line(f"{label}: {', '.join(map(str, pins))}"))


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
