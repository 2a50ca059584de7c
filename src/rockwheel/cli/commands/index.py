import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.errors import as_one
from rockwheel.core.report import Report
from rockwheel.release.index import target_folders, write_index
from rockwheel.system.host import Host

_COLUMNS = {"files": "Wheels", "added": "New", "repaired": "Repaired", "retired": "Retired"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="OUT", help="the output folder of a build")
    parser.add_argument("--replace", action="store_true", help="let a published file name get other bytes")
    add_settings(parser, ("keep", "allow"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    indexes = [
        write_index(host, folder, replace=arguments.replace, keep=settings.keep, allow=settings.allowances)
        for folder in target_folders(arguments.folder.resolve())
    ]
    rows = [{"path": str(each.path)} | {key: getattr(each, key) for key in _COLUMNS} for each in indexes]
    return Report(
        error=as_one([error for index in indexes for error in index.unreadable]),
        findings=tuple(finding for index in indexes for finding in index.refused),
        details={"indexes": rows},
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    rows = [
        (short(each["path"]), *(str(len(each[key])) for key in _COLUMNS))
        for each in report.details["indexes"]
    ]
    show_table(terminal, ("Index", *_COLUMNS.values()), rows)
    show_findings(terminal, report.findings or ())
