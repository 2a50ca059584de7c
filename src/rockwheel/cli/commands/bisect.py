"""Implements `rockwheel bisect`, which finds the commit that broke a build or a wheel."""

import argparse

from rockwheel.build.bisecting.request import Answer, Question, bisect
from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_table
from rockwheel.config.settings import BUILD_SETTINGS
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --good REF --bad REF [--run COMMAND] [the flags of the build that failed]"
    parser.add_argument("--good", required=True, metavar="REF", help="a commit that works")
    parser.add_argument("--bad", required=True, metavar="REF", help="a later commit that fails")
    parser.add_argument(
        "--run",
        metavar="COMMAND",
        help="judge each wheel by this command, in which `python` has it installed",
    )
    parser.add_argument(
        "--run-needs", action="append", default=[], metavar="PACKAGE", help="install this for the command too"
    )
    parser.add_argument("--sample", nargs="?", const="", metavar="DIR", help="search your copy of the sample")
    add_settings(parser, BUILD_SETTINGS, {BUILD_SETTINGS[0]: "the settings of build"})


def run(arguments: argparse.Namespace, host: Host) -> Report:
    question = Question(arguments.good, arguments.bad, arguments.run, tuple(arguments.run_needs))
    configured = read_settings(arguments, host)
    return bisect(host, configured, question, sample=arguments.sample, default_root=arguments.script_dir)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the commits that were tried, and then the first bad one."""
    answer: Answer = report.details["bisect"]
    if answer.trials:
        terminal.say()
        rows = [
            (trial.commit[:12], trial.verdict, f"{trial.seconds:.0f} s", mask(trial.reason or ""))
            for trial in answer.trials
        ]
        show_table(terminal, ("Commit", "Verdict", "Time", "Error"), rows)
    if answer.first_bad:
        terminal.say()
        terminal.say(f"The first bad commit is {answer.first_bad}", "bold")
        terminal.say(f"  {one_line(answer.subject or '')}")
    for commit in answer.candidates:
        terminal.say(f"It may be {commit}")
