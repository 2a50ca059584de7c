"""Runs a command line: parses it, runs the command, prints its report and returns the exit code."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from rockwheel.cli import therock
from rockwheel.cli.console import Terminal, set_verbose
from rockwheel.cli.escapes import json_text
from rockwheel.core.errors import InterruptedByUserError, RockwheelError, UsageError, did_you_mean
from rockwheel.core.report import Report
from rockwheel.core.secrets import forget_secrets, remember_urls, shown_value
from rockwheel.system.faults import explain_os_error
from rockwheel.system.host import Host

# Each command is a module of cli.commands with `add_arguments`, `run` and `show`. Only the one in use is imported.
COMMANDS = {
    "build": "build wheels, verify them and publish them",
    "rebuild": "build a wheel again from its record, and compare the bytes",
    "bisect": "find the commit that broke a build, a check or your own test",
    "sample": "write an editable copy of the sample",
    "verify": "check any Windows wheel, or find why an import fails (--installed ENV)",
    "test": "install wheels into a clean environment and run their tests",
    "split": "split wheels into a host wheel and a device wheel for each target",
    "promote": "turn release candidates into releases, with no compile",
    "diff": "compare two wheels, or two local folders of wheels",
    "checkout": "clone PyTorch and its companions, or move them to another ref",
    "patch": "apply or revert the patches in a PyTorch tree",
    "install-rocm": "install the ROCm SDK into this Python environment",
    "doctor": "check this machine, and show how to fix it",
    "targets": "list the GPU targets, their families and cards",
    "matrix": "print the nightly jobs as a GitHub Actions matrix",
    "index": "write a pip index of the verified wheels in an output folder",
    "lint": "find kernels that are defined without their header",
}
_COMMAND_LIST = "\n".join(f"  {name:14}{summary}" for name, summary in COMMANDS.items())
_USAGE = f"""usage: rockwheel COMMAND [--help] [--json] ...
       rockwheel --version

Builds PyTorch wheels for ROCm on Windows, and verifies them before anyone installs them.

{_COMMAND_LIST}"""


def run_command(argv: Sequence[str], script_dir: Path | None = None) -> int:
    """Run one command line and return its exit code. Every expected failure is printed, never raised.

    `script_dir` is the folder of build_prod_wheels.py, if rockwheel was started under that name.
    """
    words = therock.with_default_command(argv) if script_dir else list(argv)
    gc.set_threshold(200_000)  # The tables of files and symbols are large, and hold no cycles.
    forget_secrets()
    remember_urls(*words)
    terminal = _choose_terminal()
    as_json = "--json" in words  # A command line that cannot be parsed gets its error as JSON too.
    show = None
    try:
        with terminal:
            command, arguments = parse_command_line(words, script_dir)
            as_json = arguments.json
            set_verbose(bool(arguments.verbose))
            if script_dir and words[0] == "build":
                therock.check_build_flags(arguments, terminal)
            report: Report = command.run(arguments, Host.here(terminal))
            show = command.show
    except RockwheelError as error:
        report = Report(error=error)
    except OSError as error:
        report = Report(error=explain_os_error(error))
    except KeyboardInterrupt:
        report = Report(error=InterruptedByUserError("Interrupted.", "Run the same command again."))

    try:
        if as_json:
            print(json_text(report.to_json()), flush=True)
        elif show:
            show(report, arguments, terminal)
    except OSError:  # The reader has gone, as `head` does, or its disk is full.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    terminal.conclude(report)
    return report.exit_code


def parse_command_line(
    words: Sequence[str], script_dir: Path | None = None
) -> tuple[ModuleType, argparse.Namespace]:
    """Return the module of the command that `words` names, and its parsed arguments.

    A request for help or for the version is answered here, and raises SystemExit.
    """
    if words and words[0] == "help":
        words = [*words[1:2], "--help"]
    if not words or words[0] not in COMMANDS:
        _answer_without_command(words)
    name = words[0]
    command = importlib.import_module(f"rockwheel.cli.commands.{name.replace('-', '_')}")
    program = "build_prod_wheels.py" if script_dir else "rockwheel"
    parser = _Parser(prog=f"{program} {name}", description=COMMANDS[name])
    command.add_arguments(parser)
    if script_dir and name == "build":
        therock.add_build_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document on stdout")
    parser.add_argument(
        "--verbose", action=argparse.BooleanOptionalAction, help="show each command and the tools' output"
    )
    parser.set_defaults(script_dir=script_dir)
    arguments, unknown_words = parser.parse_known_args(words[1:])
    if unknown_words:
        parser.refuse(unknown_words)
    return command, arguments


def _answer_without_command(words: Sequence[str]) -> NoReturn:
    """Print the help or the version and exit, or raise UsageError for a missing or misplaced command."""
    first = words[0] if words else ""
    if first in ("-h", "--help"):
        print(_USAGE)
        raise SystemExit(0)
    if first == "--version":
        from importlib.metadata import version  # It is slow to import.

        print(f"rockwheel {version('rockwheel')}")
        raise SystemExit(0)
    first = _without_values([first])
    for word in words:
        if word in COMMANDS:
            raise UsageError("The command must come first.", f"Write `rockwheel {word} {first} ...`.")
    message = f"'{first}' is not a command." if words else "No command is given."
    raise UsageError(message, f"{did_you_mean(first, COMMANDS)}The commands are:\n{_COMMAND_LIST}")


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises UsageError, so that wrong usage is reported like any other failure."""

    def error(self, message: str) -> NoReturn:
        if message.startswith("ambiguous option: "):  # argparse quotes the value too.
            option, _, candidates = message.removeprefix("ambiguous option: ").rpartition(" could match ")
            message = f"ambiguous option: {_without_values([option])} could match {candidates}"
        raise UsageError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")

    def refuse(self, unknown_words: Sequence[str]) -> NoReturn:
        """Raise UsageError for the words that no flag takes, with a hint at what was meant."""
        if unknown_words[0].startswith("--"):
            hint = did_you_mean(unknown_words[0].partition("=")[0], self._option_string_actions)
        else:
            hint = "Give each value its own flag, and put one with spaces in quotes. "
        message = f"Unrecognized arguments: {_without_values(unknown_words)}."
        raise UsageError(message, f"{hint}See `{self.prog} --help`.")


def _without_values(words: Sequence[str]) -> str:
    """Join words for a message, hiding what follows `=`, as in a mistyped `--evn PASSWORD=...`."""
    shown = []
    for word in words:
        name, equals, value = word.partition("=")
        shown.append(word if "://" in name else name + equals + shown_value(value))
    return " ".join(shown)


def _choose_terminal() -> Terminal:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return Terminal()
    from rockwheel.cli.actions import ActionsTerminal

    return ActionsTerminal(os.environ.get("GITHUB_STEP_SUMMARY", ""))
