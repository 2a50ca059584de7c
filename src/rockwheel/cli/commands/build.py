import argparse

from rockwheel.build.request import build
from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import (
    JOB_HEADINGS,
    has_conflict,
    job_row,
    show_findings,
    show_patches,
    show_table,
    show_wheel,
)
from rockwheel.config.settings import Settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sample", nargs="?", const="", metavar="DIR", help="build the sample, or your copy of it"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, commands and environment")
    add_settings(parser, (name for name in Settings.model_fields if name not in ("ref", "keep")))


def run(arguments: argparse.Namespace, host: Host) -> Report:
    configured = read_settings(arguments, host)
    return build(
        host,
        configured,
        sample=arguments.sample,
        default_root=arguments.script_dir,
        dry_run=arguments.dry_run,
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    if arguments.dry_run:
        _show_plan(report, terminal)
        return
    terminal.say()
    patches = report.patches or ()
    if has_conflict(patches):
        show_patches(terminal, patches)
    else:
        for status in dict.fromkeys(patch.status for patch in patches):
            terminal.say(
                f"Patches {status}: {', '.join(each.name for each in patches if each.status == status)}"
            )
    show_findings(terminal, report.findings or ())
    for wheel in report.wheels or ():
        terminal.say()
        show_wheel(terminal, wheel)
    jobs = report.details["jobs"]
    for job in jobs:
        if (
            (cache := job.get("compiler_cache"))
            and cache["hit_rate"] is not None
            and job["status"] != "reused"
        ):
            terminal.say("{name}: {hit_rate:.0%} hits ({hits} hits, {misses} misses)".format_map(cache))
    if len(jobs) > 1:
        terminal.say()
        show_table(terminal, JOB_HEADINGS, map(job_row, jobs))
        for job in [job for job in jobs if job.get("error")][1:]:
            terminal.fail(f"{job['project']} {job['arch']}: {job['error']['message']}", job["error"]["fix"])


_NO_SOURCE = {"before-configure": "written by rockwheel", "after-compile": "made by the build"}


def _show_plan(report: Report, terminal: Terminal) -> None:
    settings = report.details["settings"]
    rows = [
        (name, str(row["value"]), row["from"])
        for name, row in settings.items()
        if row["value"] not in (None, [], {})
    ]
    show_table(terminal, ("Setting", "Value", "From"), rows)
    terminal.say()
    show_patches(terminal, report.patches or ())
    for job in report.details["plan"]:
        terminal.say(
            f"\n{job['project']} {job['version'] or ''} for {', '.join(job['targets'])}, {job['tag']}", "bold"
        )
        checked = "checked" if job["install_rule_check"] else "none to check, since it packs whole folders"
        settings = " ".join(f"-C{key}={value}" for key, value in job["config_settings"].items())
        sections = {
            "Folders": [
                f"source {job['source']}",
                f"work   {job['work_dir']}",
                f"output {job['output_dir']}",
            ],
            "Backend": [f"{job['backend']} {settings}".strip(), f"install rules: {checked}"],
            "Stage": [
                f"{each['path']} ({each['when']}): {' or '.join(each['sources']) or _NO_SOURCE[each['when']]}"
                for each in job["stage"]
            ],
            "Built against": job["built_against"],
            "Required in the wheel": job["required"],
            "Commands": job["commands"],
            "Environment": [f"{name}={value}" for name, value in sorted(job["environment"].items())],
            "Passed on from the caller": job["passed_variables"],
            "Dropped from the caller": job["dropped_variables"],
        }
        for heading, lines in sections.items():
            if lines:
                terminal.say("\n    ".join([f"  {heading}", *lines]))
