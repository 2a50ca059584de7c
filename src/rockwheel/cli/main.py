"""The command line: parse, run, print, exit."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from rockwheel.cli.console import Terminal, set_verbose
from rockwheel.cli.escapes import json_text
from rockwheel.core.errors import InterruptedByUserError, RockwheelError, UsageError, did_you_mean
from rockwheel.core.report import Report
from rockwheel.system.faults import explain_os_error
from rockwheel.system.host import Host

# Each is a module of cli.commands with add_arguments, run and show. Only the one in use is imported.
COMMANDS = {
    "build": "build wheels, verify them and publish them",
    "sample": "write an editable copy of the sample",
    "verify": "check any Windows wheel, or find why an import fails (--installed ENV)",
    "test": "install wheels into a clean environment and run their tests",
    "split": "split wheels into a host wheel and a device wheel for each target",
    "promote": "turn release candidates into releases, with no compile",
    "diff": "compare two wheels, or two local folders of wheels",
    "checkout": "fetch PyTorch and its companions, patched and hipified",
    "patch": "apply or revert the patches in a PyTorch tree",
    "install-rocm": "install the ROCm SDK into this Python environment",
    "doctor": "check this machine, and show how to fix it",
    "targets": "list the GPU targets, their families and cards",
    "matrix": "print the nightly jobs as a GitHub Actions matrix",
    "index": "write a pip index of the verified wheels in an output folder",
    "lint": "find kernels that are defined without their header",
}
_USAGE = """usage: rockwheel COMMAND [--help] [--json] ...
       rockwheel --version

Builds PyTorch wheels for ROCm on Windows, and verifies them before anyone installs them.
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        hint = ""
        if message.startswith("unrecognized arguments: --"):
            hint = did_you_mean(message.split()[2].partition("=")[0], self._option_string_actions)
        elif message.startswith("unrecognized arguments"):
            hint = "Give each value its own flag, and put one with spaces in quotes. "
        raise UsageError(f"{message[0].upper()}{message[1:]}.", f"{hint}See `{self.prog} --help`.")


def _command(words: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    if words and words[0] == "help":
        words = [*words[1:2], "--help"]
    if not words or words[0] not in COMMANDS:
        listing = "\n".join(f"  {name:14}{summary}" for name, summary in COMMANDS.items())
        if words and words[0] in ("-h", "--help", "--version"):
            from importlib.metadata import version

            usage = f"{_USAGE}\n{listing}"
            print(f"rockwheel {version('rockwheel')}" if words[0] == "--version" else usage)
            raise SystemExit(0)
        if command := next((word for word in words if word in COMMANDS), None):
            raise UsageError("The command must come first.", f"Write `rockwheel {command} {words[0]} ...`.")
        message = f"'{words[0]}' is not a command." if words else "No command is given."
        raise UsageError(message, f"{did_you_mean(''.join(words[:1]), COMMANDS)}The commands are:\n{listing}")
    name = words[0]
    module = importlib.import_module(f"rockwheel.cli.commands.{name.replace('-', '_')}")
    parser = _Parser(prog=f"rockwheel {name}", description=COMMANDS[name])
    module.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document on stdout")
    parser.add_argument(
        "--verbose", action=argparse.BooleanOptionalAction, help="show each command and the tools' output"
    )
    return module, parser.parse_args(words[1:])


def _terminal() -> Terminal:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return Terminal()
    from rockwheel.cli.actions import ActionsTerminal

    return ActionsTerminal(os.environ.get("GITHUB_STEP_SUMMARY", ""))


def run_command(argv: Sequence[str], script_dir: Path | None = None) -> int:
    words = list(argv)
    if script_dir and (
        not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"))
    ):
        words.insert(0, "build")
    gc.set_threshold(200_000)  # tables of files and symbols are large, and hold no cycles
    terminal = _terminal()
    show, as_json = None, "--json" in words
    try:
        with terminal:
            module, arguments = _command(words)
            arguments.script_dir, as_json = script_dir, arguments.json
            set_verbose(bool(arguments.verbose))
            report: Report = module.run(arguments, Host.here(terminal))
    except RockwheelError as error:
        report = Report(error=error)
    except OSError as error:
        report = Report(error=explain_os_error(error))
    except KeyboardInterrupt:
        report = Report(error=InterruptedByUserError("Interrupted.", "Run the same command again."))
    else:
        show = module.show

    try:
        if as_json:
            print(json_text(report.to_json()), flush=True)
        elif show:
            show(report, arguments, terminal)
    except OSError:  # the reader has gone, as `head` does, or its disk is full
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    terminal.conclude(report)
    return report.exit_code
