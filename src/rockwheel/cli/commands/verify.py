import argparse
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.markdown import wheel_section
from rockwheel.cli.paths import expand
from rockwheel.cli.render import show_wheel
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.core.report import Report
from rockwheel.system.files import write_if_changed
from rockwheel.system.host import Host, default_settings_file
from rockwheel.system.pip import Index
from rockwheel.verification.request import verify_wheel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("wheels", nargs="+", metavar="WHEEL", help="wildcards are expanded")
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
    add("--allow", action="append", metavar="CODE:SUBJECT", help="let one finding pass as a warning")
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


def run(arguments: argparse.Namespace, host: Host) -> Report:
    allow, index = _settings(arguments, host)
    wheels, siblings = expand(arguments.wheels), expand(arguments.siblings)
    reports, errors = [], []
    for wheel in wheels:
        try:
            reports.append(
                verify_wheel(
                    host,
                    wheel,
                    arch=",".join(arguments.targets) if arguments.targets else None,
                    siblings=siblings,
                    dependencies_from=index if arguments.with_deps else None,
                    build_dir=arguments.build_dir,
                    allow=allow,
                )
            )
        except UsageError as error:  # one unreadable file should not hide the others' results
            errors.append(error)
    if arguments.markdown:
        write_if_changed(arguments.markdown, "\n".join(map(wheel_section, reports)).encode())
    unreadable = " ".join(dict.fromkeys(error.message for error in errors))
    return Report(error=UsageError(unreadable, errors[0].fix) if errors else None, wheels=tuple(reports))


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    for number, wheel in enumerate(report.wheels or ()):
        if number:
            terminal.say()
        show_wheel(terminal, wheel, whole_graph=arguments.graph)
