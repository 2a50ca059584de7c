"""Implements `rockwheel test`, which imports finished wheels and runs their tests."""

import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.paths import expand_wheels
from rockwheel.cli.render import show_wheel
from rockwheel.config.merge import flag_of
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.release.run_tests import run_tests
from rockwheel.release.test_records import RunRecord
from rockwheel.sample.stubs import find_stubs
from rockwheel.system.host import Host
from rockwheel.system.text import absolute

_SUITE_SETTINGS = ("shard", "known_failures", "time_limit", "total_time_limit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheels", nargs="+", metavar="WHEEL_OR_DIR", help="wildcards are expanded")
    parser.add_argument("--sample", action="store_true", help="use the sample's stub SDK")
    parser.add_argument(
        "--suite", metavar="TREE", help="also run the project's own tests from this source tree"
    )
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")
    locations = ("index_url", "find_links", "sdk_site", "work_dir")
    add_settings(parser, ("arch", "python", "require", "allow", "recipe", *locations, *_SUITE_SETTINGS))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    wheels = expand_wheels(arguments.wheels)
    tree, junit = _path("--suite", arguments.suite), _path("--junit", arguments.junit)
    for name in _SUITE_SETTINGS:
        if tree is None and getattr(arguments, name):
            raise UsageError(f"{flag_of(name)} applies only to a test suite.", "Add --suite TREE.")
    arguments.require = settings.require  # `show` needs these too, and a settings file may have named them.
    if arguments.sample:
        settings = settings.model_copy(update={"sdk_site": find_stubs(host).site})
    return run_tests(host, settings, [wheel.absolute() for wheel in wheels], tree, junit)


def _path(flag: str, text: str | None) -> Path | None:
    if text is None:
        return None
    if not text.strip():
        raise UsageError(f"The path after {flag} is empty.", "Check the variable that should hold it.")
    return absolute(Path(text.strip().replace("\\", "/")))


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    for wheel in report.wheels or ():
        terminal.say()
        show_wheel(terminal, wheel, required=arguments.require)
        for run in report.details["tests"]:
            if run["path"] == wheel.path:
                _show_record(terminal, RunRecord.model_validate(run))


def _show_record(terminal: Terminal, record: RunRecord) -> None:
    """Print the card that was tested, and the suite's counts."""
    place = f"{record.card.target} {record.card.name}".strip() if record.card else "the CPU"
    if record.suite:
        shard = "" if record.suite.shard == "1/1" else f", shard {record.suite.shard}"
        terminal.say(one_line(f"Suite on {place}{shard}: {record.suite.counts}"))
    elif record.card:
        terminal.say(one_line(f"Smoke tests on {place}: {record.status}"))
