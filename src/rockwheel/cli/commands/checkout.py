"""Defines `rockwheel checkout`, which clones PyTorch and its companions or moves them to another ref."""

import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal, short
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import show_table
from rockwheel.config.recipes import load_recipes, main_recipe
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.pytorch.checkout import check_out, main_origin
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags. Their defaults and the companions' switches come from the built-in recipes."""
    recipes = load_recipes()
    main, origin = main_recipe(recipes), main_origin(recipes)
    parser.add_argument("root", type=Path, metavar="DIR", help="the folder that gets a clone of each project")
    parser.add_argument(
        "--ref",
        dest="main_ref",
        metavar="REF",
        help=f"a branch, tag or commit of {main.title} (default: {origin.fallback_branch})",
    )
    parser.add_argument(
        "--repo",
        metavar="URL",
        help=f"its repository (default: {origin.release_repository} for release/*, else {origin.repository})",
    )
    # These are accepted only so that the error can say which command takes them.
    parser.add_argument(
        "--cherry-pick", "--patch-dir", "--skip-patch", dest="patch_flag", help=argparse.SUPPRESS
    )
    switches = [recipe.switch_setting for recipe in recipes.values() if recipe.switch_setting]
    add_settings(parser, (*switches, "source", "recipe"))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    """Check out the projects. The report lists those that are ready, even if another one failed."""
    if arguments.patch_flag:
        raise UsageError(
            "`rockwheel checkout` only clones, so it takes no --cherry-pick, --patch-dir or --skip-patch.",
            "Give those flags to `rockwheel build`, or to `rockwheel patch` to change the checkout itself.",
        )
    settings = read_settings(arguments, host).settings
    outcome = check_out(host, settings, arguments.root.resolve(), arguments.repo, arguments.main_ref)
    # A key never leaves a command's JSON, so `patches` is there, and empty.
    return Report(error=outcome.error, patches=(), details={"checkouts": outcome.checkouts})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print a table of the trees, and the command that builds them."""
    rows = [(tree.project, tree.commit[:12], short(tree.path)) for tree in report.details["checkouts"]]
    if rows:
        show_table(terminal, ("Project", "Commit", "Folder"), rows)
    if report.ok:
        folders = f'--root-checkout-dir "{arguments.root}" --work-dir "{arguments.root / "w"}"'
        terminal.say(f"\nBuild with: rockwheel build {folders}, and --arch unless the settings give it.")
