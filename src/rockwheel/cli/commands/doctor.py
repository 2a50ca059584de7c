import argparse
from dataclasses import asdict, replace

from rockwheel.build.host_check import examine, refusal
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red", "skipped": "dim"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, ("python", "work_dir", "sdk_site"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    checks = examine(read_settings(arguments, host).settings, replace(host, may_fetch=False))
    return Report(error=refusal(checks), details={"checks": [asdict(check) for check in checks]})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    for check in report.details["checks"]:
        terminal.say("{status:8} {name:18} {message}".format_map(check), _STYLES[check["status"]])
        if check["fix"]:
            terminal.say(f"{'':27} fix: {check['fix']}")
