"""Defines `rockwheel lint`, which finds the code in a PyTorch tree that breaks when clang-cl builds it."""

import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.report import Report
from rockwheel.pytorch.lint.omissions import KERNEL_WITHOUT_HEADER
from rockwheel.pytorch.lint.run import fix_tree, lint_tree
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="DIR",
        help="a PyTorch source tree (default: the current folder)",
    )
    parser.add_argument("--fix", action="store_true", help="add the missing includes, for warnings too")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    """Lint the tree. With --fix, add the includes first, and report those findings as `fixed`."""
    tree = arguments.folder.resolve()
    details = {"fixed": fix_tree(host, tree)} if arguments.fix else {}
    return Report(findings=lint_tree(tree), details=details)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print what was fixed, the findings that remain, and a line that counts them."""
    if fixed := report.details.get("fixed"):
        show_table(terminal, ("Fixed", "In"), [(finding.subject, finding.file) for finding in fixed])
    findings = report.findings
    if not findings:
        terminal.say("Every kernel is defined with its header.")
        return
    show_findings(terminal, findings)
    errors = sum(finding.severity == "error" for finding in findings)
    summary = f"Errors: {errors}. Warnings: {len(findings) - errors}."
    if any(finding.code == KERNEL_WITHOUT_HEADER for finding in findings):
        summary += " Pass --fix to add the includes."
    terminal.say(summary)
