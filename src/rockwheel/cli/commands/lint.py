import argparse
from dataclasses import asdict
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.render import show_findings, show_table
from rockwheel.core.report import Report
from rockwheel.pytorch.lint.omissions import CODE
from rockwheel.pytorch.lint.run import fix_tree, lint_tree
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=Path(),
        metavar="DIR",
        help="a PyTorch source tree (default: here)",
    )
    parser.add_argument("--fix", action="store_true", help="add the missing includes, for warnings too")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    tree = arguments.folder.resolve()
    details = {"fixed": [asdict(finding) for finding in fix_tree(host, tree)]} if arguments.fix else {}
    return Report(findings=lint_tree(tree), details=details)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    if fixed := report.details.get("fixed"):
        show_table(terminal, ("Fixed", "In"), [(each["subject"], each["file"]) for each in fixed])
    findings = report.findings or ()
    show_findings(terminal, findings)
    if findings:
        errors = sum(finding.severity == "error" for finding in findings)
        hint = " --fix adds the includes." * any(finding.code == CODE for finding in findings)
        terminal.say(f"Errors: {errors}. Warnings: {len(findings) - errors}.{hint}")
    else:
        terminal.say("Every kernel is defined with its header.")
