"""Accepts the command lines of TheRock's build_prod_wheels.py, when rockwheel runs under that name.

Users copy the script into TheRock's tree and upgrade rockwheel apart from it. So the script only starts
rockwheel, and what is particular to it lives here.
"""

import argparse
from collections.abc import Sequence

from rockwheel.core.errors import UsageError
from rockwheel.core.progress import Progress

SCRIPT_DEFAULTS = {"version_label": "amd"}
"""TheRock's other scripts read a wheel's version, so under the script's name it keeps AMD's spelling."""


def with_default_command(words: Sequence[str]) -> list[str]:
    """Put `build` before a command line that names no command."""
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        return ["build", *words]
    return list(words)


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of TheRock's `build` that mean nothing for a Windows wheel."""
    group = parser.add_argument_group("TheRock's flags for Linux")
    switch = argparse.BooleanOptionalAction
    group.add_argument("--apex-dir", metavar="DIR", help="ignored, since apex does not build on Windows")
    group.add_argument("--build-apex", action=switch, help="refused, since apex does not build on Windows")
    group.add_argument("--sccache-no-wrap", action=switch, help="ignored, since no compiler is wrapped")


def check_build_flags(arguments: argparse.Namespace, progress: Progress) -> None:
    """Refuse a command line that insists on apex, and warn of one that only offers its tree."""
    if arguments.build_apex:
        raise UsageError("apex does not build on Windows.", "Drop --build-apex.")
    if arguments.apex_dir and arguments.build_apex is None:
        progress.warn("apex does not build on Windows, so --apex-dir is ignored.")
