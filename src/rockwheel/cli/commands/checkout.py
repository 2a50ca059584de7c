import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_patches, show_table
from rockwheel.config.projects import BUILT_IN
from rockwheel.core.report import Report
from rockwheel.pytorch.checkout import check_out
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("root", type=Path, metavar="DIR", help="gets pytorch, pytorch_audio, pytorch_vision and triton")
    add(
        "--ref",
        dest="torch_ref",
        metavar="REF",
        help="a branch, tag or commit (default: nightly)",
    )
    add("--repo", metavar="URL", help="default: ROCm/pytorch for release/*, else pytorch/pytorch")
    switches = (project.switch for project in BUILT_IN if project.switch)
    add_settings(parser, (*switches, "source", "skip_patch", "cherry_pick", "patch_dir", "recipe"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    settings = read_settings(arguments, host).settings
    root = arguments.root.resolve()
    return check_out(host, settings, root, arguments.repo, arguments.torch_ref)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    show_patches(terminal, report.patches or ())
    if rows := [
        (row["project"], row["commit"][:12], short(row["path"])) for row in report.details["checkouts"]
    ]:
        terminal.say()
        show_table(terminal, ("Project", "Commit", "Folder"), rows)
    if report.ok:
        folders = f'--root-checkout-dir "{arguments.root}" --work-dir "{arguments.root / "w"}"'
        terminal.say(f"\nBuild with: rockwheel build {folders}, and --arch unless the settings give it.")
