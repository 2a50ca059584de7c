import argparse
from dataclasses import asdict, replace

from rockwheel.build.planning.host_check import examine, refusal
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_table
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.toolchain.doctor import check_gpu, check_libuv

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, ("python", "work_dir", "sdk_site", "winsysroot"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings, host = read_settings(arguments, host).settings, replace(host, may_fetch=False)
    libuv = check_libuv(host.with_variables(settings.env), settings.winsysroot)
    checks = [check_gpu(), *examine(settings, host), libuv]
    return Report(error=refusal(checks), details={"checks": [asdict(check) for check in checks]})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    checks = report.details["checks"]
    rows = [(check["status"], check["name"], check["message"]) for check in checks]
    show_table(terminal, ("Status", "Check", "Found"), [row for row in rows if row[0] != "skipped"], _STYLES)
    for reason in dict.fromkeys(row[2] for row in rows if row[0] == "skipped"):
        terminal.say(f"skipped {', '.join(row[1] for row in rows if row[2] == reason)}: {reason}", "dim")
    # Outside the table, where a command can be copied in one piece.
    if fixes := [f"fix {check['name']}: {check['fix']}" for check in checks if check["fix"]]:
        terminal.say("\n".join(["", *fixes]))
