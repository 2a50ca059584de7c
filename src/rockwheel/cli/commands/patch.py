"""Defines `rockwheel patch`, which applies, checks or reverts the patches in the user's own PyTorch tree."""

import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_patches
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.pytorch.patching import patch_source
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a PyTorch source tree")
    parser.add_argument("--check", action="store_true", help="say what would happen, and write nothing")
    parser.add_argument("--revert", action="store_true", help="undo every patch that rockwheel applied")
    add_settings(parser, ("skip_patch", "cherry_pick", "patch_dir", "recipe"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    """Patch or revert the tree. On a conflict, the report has the error beside every patch's status."""
    if arguments.revert and (arguments.skip_patch or arguments.cherry_pick or arguments.patch_dir):
        raise UsageError(
            "--revert undoes every patch, so it cannot be combined with a flag that chooses patches.",
            "To take out one patch, pass --skip-patch without --revert.",
        )
    settings = read_settings(arguments, host).settings
    tree = arguments.folder.resolve()
    outcome = patch_source(host, settings, tree, check=arguments.check, revert=arguments.revert)
    return Report(error=outcome.error, patches=outcome.results)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the patches, and say so if nothing was written."""
    show_patches(terminal, report.patches or (), written=not arguments.check)
    if not report.patches:
        terminal.say("rockwheel has applied no patch to this tree.")
    elif arguments.check:
        terminal.say("Nothing was written (--check).")
