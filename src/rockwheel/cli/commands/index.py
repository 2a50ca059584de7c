import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.report import Report
from rockwheel.release.index import target_folders, write_index
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="OUT", help="the output folder of a build")
    parser.add_argument("--replace", action="store_true", help="let a published file name get other bytes")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    folders = target_folders(arguments.folder.resolve())
    indexes = [write_index(host, folder, replace=arguments.replace) for folder in folders]
    return Report(
        findings=tuple(finding for index in indexes for finding in index.refused),
        details={
            "indexes": [
                {"path": str(each.path), "files": each.files, "added": each.added} for each in indexes
            ]
        },
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    rows = [
        (short(each["path"]), str(len(each["files"])), str(len(each["added"])))
        for each in report.details["indexes"]
    ]
    show_table(terminal, ("Index", "Wheels", "New"), rows)
    show_findings(terminal, report.findings or ())
