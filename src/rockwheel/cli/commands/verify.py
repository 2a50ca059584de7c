"""Implements `rockwheel verify`, which checks existing wheels or an installed environment."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.markdown import wheel_section
from rockwheel.cli.paths import expand, expand_wheels
from rockwheel.cli.render import show_graph, show_skipped, show_wheel
from rockwheel.cli.render_installed import environment_markdown, show_environment
from rockwheel.core.check_options import parse_required, unmet_requirement
from rockwheel.core.errors import RockwheelError, UsageError, as_one
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import Report, WheelReport
from rockwheel.system.files import write_if_changed
from rockwheel.system.host import Host, default_settings_file
from rockwheel.system.pip import Index
from rockwheel.verification.likeliest_cause import by_likelihood
from rockwheel.verification.request import Request, verify_environment, verify_wheels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "wheels",
        nargs="*",
        metavar="WHEEL_OR_DIR",
        help="wildcards are expanded; with --installed, distributions' names",
    )
    add(
        "--installed",
        type=Path,
        metavar="ENV",
        help="check an environment, a Python prefix or a site-packages folder",
    )
    add("--arch", dest="targets", action="append", metavar="A", help="the GPU targets that must have code")
    add(
        "--with",
        dest="siblings",
        action="append",
        default=[],
        metavar="WHEEL_OR_DIR",
        help="a wheel or a folder that is installed beside it",
    )
    add("--with-deps", action="store_true", help="download its dependencies and check their exports")
    add("--index-url", metavar="URL", help="where --with-deps looks")
    add("--find-links", metavar="URL|DIR", help="where --with-deps also looks")
    add(
        "--build-dir", type=Path, metavar="DIR", help="scikit-build-core's folder, for the install-rule check"
    )
    add(
        "--allow",
        action="append",
        metavar="CODE:SUBJECT",
        help="let a finding pass as a warning; * matches any text",
    )
    add(
        "--require",
        dest="checks",
        action="append",
        default=[],
        metavar="CHECK",
        help="exit 3 if it is skipped",
    )
    add("--graph", action="store_true", help="draw the whole DLL graph, not just the way to a fault")
    add("--markdown", type=Path, metavar="FILE", help="also write a report with a Mermaid graph")
    add("--config", type=Path, metavar="FILE", help="settings file (default: ./rockwheel.toml)")


def run(arguments: argparse.Namespace, host: Host) -> Report:
    if not (arguments.wheels or arguments.installed):
        raise UsageError("No wheel is given.", "Name a wheel, or an environment with --installed ENV.")
    if arguments.installed and (arguments.with_deps or arguments.build_dir):
        raise UsageError(
            "--with-deps and --build-dir are for wheels, not for --installed.", "Leave them out."
        )
    required = parse_required(arguments.checks)
    allowances, index = _allowances_and_index(arguments, host)
    request = Request(
        arch=",".join(arguments.targets) if arguments.targets else None,
        siblings=expand(arguments.siblings),
        dependencies_from=index if arguments.with_deps else None,
        build_dir=arguments.build_dir,
        allow=allowances,
    )
    errors: list[RockwheelError] = []
    details = {}
    if arguments.installed:
        reports = verify_environment(host, arguments.installed, arguments.wheels, request)
        causes = [finding for finding in by_likelihood(reports) if finding.severity == "error"]
        details["likeliest_cause"] = asdict(causes[0]) if causes else None
    else:
        reports, errors = verify_wheels(host, _wheel_paths(arguments.wheels), request)
    if arguments.markdown:
        sections = environment_markdown(reports) if arguments.installed else map(wheel_section, reports)
        write_if_changed(arguments.markdown, "\n".join(sections).encode())
    error = as_one(errors) or unmet_requirement(required, reports)
    return Report(error=error, wheels=tuple(reports), details=details)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    wheels = report.wheels or ()
    if arguments.installed:
        show_environment(terminal, arguments.installed, wheels, whole=not arguments.wheels)
        if arguments.graph:
            for wheel in wheels:
                show_graph(terminal, wheel.links)
        return
    required = parse_required(arguments.checks)
    common_skips = _skipped_for_all(wheels)
    for number, wheel in enumerate(wheels):
        if number > 0:
            terminal.say()
        show_wheel(
            terminal, wheel, whole_graph=arguments.graph, required=required, shown_elsewhere=common_skips
        )
    if len(wheels) > 1:
        passed = sum(wheel.ok for wheel in wheels)
        terminal.say(f"\nWheels without an error: {passed} of {len(wheels)}", "bold")
    show_skipped(terminal, common_skips)


def _allowances_and_index(arguments: argparse.Namespace, host: Host) -> tuple[tuple[Allowance, ...], Index]:
    """Return the two settings that `verify` uses. Reading settings costs a tenth of the run, so it is avoided."""
    is_configured = (
        arguments.allow or arguments.with_deps or arguments.config or host.variable("ROCKWHEEL_ALLOW")
    )
    if not (is_configured or default_settings_file()):
        return (), Index()
    from rockwheel.cli.flags import read_settings

    settings = read_settings(arguments, host).settings
    return settings.allowances, settings.index


def _wheel_paths(words: Sequence[str]) -> list[Path]:
    """Return the wheels that the arguments name. An environment among them is an error that points to --installed."""
    for path in map(Path, words):
        if (
            path.name == "site-packages"
            or (path / "pyvenv.cfg").exists()
            or (path / "Lib/site-packages").exists()
        ):
            raise UsageError(f"{path} is an environment.", f'Write `rockwheel verify --installed "{path}"`.')
    return expand_wheels(words)


def _skipped_for_all(wheels: Sequence[WheelReport]) -> list[Skipped]:
    """Return the checks that were skipped for every wheel with the same reason. They are printed once, at the end."""
    if not wheels:
        return []
    return [skipped for skipped in wheels[0].skipped if all(skipped in wheel.skipped for wheel in wheels)]
