import argparse
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rockwheel.build.request import build
from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import one_line
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.cli.render import (
    JOB_HEADINGS,
    has_conflict,
    job_row,
    show_findings,
    show_patches,
    show_sets,
    show_table,
)
from rockwheel.cli.render_plan import show_plan
from rockwheel.config.settings import BUILD_SETTINGS
from rockwheel.core.report import Report
from rockwheel.system.host import Host

_HEADINGS = {
    BUILD_SETTINGS[0]: "source trees",
    "arch": "wheels and folders",
    "skip_patch": "patches and checks",
    "until": "what to do with the result",
    "enable_pytorch_flash_attention": "what goes into a wheel",
    "jobs": "compiling",
    "install_rocm": "the SDK and other packages",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (--pytorch-dir DIR | --root-checkout-dir DIR | --sample) --arch A [flags]"
    parser.add_argument(
        "--sample", nargs="?", const="", metavar="DIR", help="build the sample, or your copy of it"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, commands and environment")
    add_settings(parser, BUILD_SETTINGS, _HEADINGS)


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
        show_plan(terminal, report)
        return
    terminal.say()
    patches, wheels, jobs = report.patches or (), report.wheels or (), report.details["jobs"]
    if has_conflict(patches):
        show_patches(terminal, patches)
    elif report.ok and any(job.get("installed") for job in jobs):  # in an edit loop these never change
        wheels = tuple(replace(wheel, required=()) for wheel in wheels)
    else:
        for status in dict.fromkeys(patch.status for patch in patches):
            terminal.say(
                f"Patches {status}: {', '.join(each.name for each in patches if each.status == status)}"
            )
    show_findings(terminal, report.findings or ())
    show_sets(terminal, wheels)
    for job in jobs:
        for line in _notes(job):
            terminal.say(one_line(line))
    if len(jobs) > 1:
        terminal.say()
        show_table(terminal, JOB_HEADINGS, map(job_row, jobs))
        shown = report.error.to_json() if report.error else None
        for job in (job for job in jobs if job.get("error") not in (None, shown)):
            terminal.fail(f"{job['project']} {job['arch']}: {job['error']['message']}", job["error"]["fix"])


_WORTH_A_LINE = 30  # seconds of compiling


def _notes(job: Mapping[str, Any]) -> Iterator[str]:
    if job.get("uncommitted_changes") and not job.get("installed"):
        yield f"The checkout of {job['project']} has uncommitted changes."
    if job["status"] != "reused":
        if (cache := job.get("compiler_cache")) and cache["hit_rate"] is not None:
            yield "{name}: {hit_rate:.0%} hits ({hits} hits, {misses} misses)".format_map(cache)
        timings = job.get("timings")
        if cache and cache["hit_rate"] is None and timings and timings["compiles"]:
            yield f"{cache['name']} could cache none of the compiles; its statistics say why."
        if timings and timings["seconds"] > _WORTH_A_LINE:
            yield "Time by target: " + ", ".join(map("{name} {share:.0%}".format_map, timings["targets"][:4]))
            yield "Slowest: " + ", ".join(map("{file} {seconds:.0f} s".format_map, timings["slowest"][:3]))
    if symbols := job.get("symbols"):
        yield f"Debug symbols: {symbols}"
    if installed := job.get("installed"):
        yield "Installed into {python}: {written} files written, {removed} removed.".format_map(installed)
        if command := installed.get("pip_command"):
            yield f"It needs more packages. Run: {command}"
    if job["status"] == "stopped":
        for word, state in (("on", True), ("off", False)):
            if options := [name for name, on in (job.get("features") or {}).items() if on == state]:
                yield f"Features {word}: {', '.join(options)}"
        yield f"{job['project']} stopped as asked, and nothing was published. The log is {job['log']}"
    if database := job.get("compile_commands"):
        yield f"For your editor: clangd --compile-commands-dir={Path(database).parent}"
