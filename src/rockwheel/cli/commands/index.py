import argparse
from collections.abc import Iterable
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.errors import as_one
from rockwheel.core.report import Report
from rockwheel.core.versions import age
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.index import target_folders, write_index
from rockwheel.system.host import Host

_COLUMNS = {"files": "Wheels", "added": "New", "repaired": "Repaired", "retired": "Retired"}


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
    for each in report.details["indexes"]:
        if retired := sorted(set(_pins(each["retired"]))):
            terminal.say(one_line(f"Retired from {short(each['path'])}: {', '.join(retired)}"))
        if newest := _requirements(each["files"]):
            terminal.say(one_line(f"Serve {short(each['path'])}, and install {newest}"))
    show_findings(terminal, report.findings or ())


def _requirements(files: list[str]) -> str:
    """Of each project's newest version. A host wheel has no kernels without its card's extra."""
    names = [parse_name(Path(file)) for file in files]
    hosts = {f"{host_project(it.name)}=={it.version}" for it in names if is_device_project(it.name)}
    newest = {pin.partition("=")[0]: pin for pin in _pins(files)}.values()
    return " ".join(f'"{pin.replace("==", "[device-gfxN]==") if pin in hosts else pin}"' for pin in newest)


def _pins(files: Iterable[str]) -> list[str]:
    """Oldest first. Without a pin, pip takes a higher version from any other index."""
    names = sorted((parse_name(Path(file)) for file in files), key=lambda name: age(name.version))
    return [f"{name.name}=={name.version}" for name in names if not is_device_project(name.name)]
