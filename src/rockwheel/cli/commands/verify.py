import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.markdown import wheel_section
from rockwheel.cli.paths import expand, expand_wheels
from rockwheel.cli.render import show_graph, show_skipped, show_wheel
from rockwheel.cli.render_installed import environment_markdown, show_environment
from rockwheel.core.errors import RockwheelError, UsageError, as_one
from rockwheel.core.findings import Allowance
from rockwheel.core.report import Report
from rockwheel.core.required_checks import parse_required, unmet_requirement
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
        help="installed beside it",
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


def _settings(arguments: argparse.Namespace, host: Host) -> tuple[tuple[Allowance, ...], Index]:
    given = arguments.allow or arguments.with_deps or arguments.config or host.variable("ROCKWHEEL_ALLOW")
    if not (given or default_settings_file()):
        return (), Index()
    from rockwheel.cli.flags import read_settings  # a tenth of the whole run, so only when needed

    settings = read_settings(arguments, host).settings
    return settings.allowances, settings.index


def _wheels(words: Sequence[str]) -> list[Path]:
    for path in map(Path, words):
        if path.name == "site-packages" or any(
            (path / it).exists() for it in ("pyvenv.cfg", "Lib/site-packages")
        ):
            raise UsageError(f"{path} is an environment.", f'Write `rockwheel verify --installed "{path}"`.')
    return expand_wheels(words)


def run(arguments: argparse.Namespace, host: Host) -> Report:
    if not (arguments.wheels or arguments.installed):
        raise UsageError("No wheel is given.", "Name a wheel, or an environment with --installed ENV.")
    if arguments.installed and (arguments.with_deps or arguments.build_dir):
        raise UsageError(
            "--with-deps and --build-dir are for wheels, not for --installed.", "Leave them out."
        )
    required = parse_required(arguments.checks)
    allow, index = _settings(arguments, host)
    request = Request(
        arch=",".join(arguments.targets) if arguments.targets else None,
        siblings=expand(arguments.siblings),
        dependencies_from=index if arguments.with_deps else None,
        build_dir=arguments.build_dir,
        allow=allow,
    )
    errors: list[RockwheelError] = []
    details = {}
    if arguments.installed:
        reports = verify_environment(host, arguments.installed, arguments.wheels, request)
        causes = (asdict(each) for each in by_likelihood(reports) if each.severity == "error")
        details = {"likeliest_cause": next(causes, None)}
    else:
        reports, errors = verify_wheels(host, _wheels(arguments.wheels), request)
    if arguments.markdown:
        parts = environment_markdown(reports) if arguments.installed else map(wheel_section, reports)
        write_if_changed(arguments.markdown, "\n".join(parts).encode())
    error = as_one(errors) or unmet_requirement(required, reports)
    return Report(error=error, wheels=tuple(reports), details=details)


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    wheels, required = report.wheels or (), parse_required(arguments.checks)
    if arguments.installed:
        show_environment(terminal, arguments.installed, wheels, whole=not arguments.wheels)
        for wheel in wheels if arguments.graph else ():
            show_graph(terminal, wheel.links)
        return
    # What every wheel skips is said once.
    shared = [
        it for wheel in wheels[:1] for it in wheel.skipped if all(it in each.skipped for each in wheels)
    ]
    for number, wheel in enumerate(wheels):
        if number:
            terminal.say()
        show_wheel(terminal, wheel, whole_graph=arguments.graph, required=required, said=shared)
    if len(wheels) > 1:
        terminal.say(
            f"\nWheels without an error: {sum(wheel.ok for wheel in wheels)} of {len(wheels)}", "bold"
        )
    show_skipped(terminal, shared)
