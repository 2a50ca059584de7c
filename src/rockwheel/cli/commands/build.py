"""Implements `rockwheel build`: its flags, and what it prints when the jobs have run."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rockwheel.build.facts import BuildFacts
from rockwheel.build.job_summary import JobSummary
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
from rockwheel.cli.render_failure import show_history
from rockwheel.cli.render_plan import show_plan
from rockwheel.config.settings import BUILD_SETTINGS
from rockwheel.core.report import PatchResult, Report
from rockwheel.system.host import Host

# Each of these settings starts a group of flags in the help.
_HEADINGS = {
    BUILD_SETTINGS[0]: "source trees",
    "arch": "wheels and folders",
    "skip_patch": "patches and checks",
    "until": "what to do with the result",
    "enable_pytorch_flash_attention": "what goes into a wheel",
    "jobs": "compiling",
    "install_rocm": "the SDK and other packages",
}
_SECONDS_WORTH_A_BREAKDOWN = 30  # Nobody asks where a shorter compile's time went.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s (--pytorch-dir DIR | --root-checkout-dir DIR | --project DIR_OR_SDIST | --sample) "
        "--arch A [flags]"
    )
    parser.add_argument(
        "--sample", nargs="?", const="", metavar="DIR", help="build the sample, or your copy of it"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, commands and environment")
    add_settings(parser, BUILD_SETTINGS, _HEADINGS)


def run(arguments: argparse.Namespace, host: Host) -> Report:
    return build(
        host,
        read_settings(arguments, host),
        sample=arguments.sample,
        default_root=arguments.script_dir,
        dry_run=arguments.dry_run,
    )


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    """Print the patches, the findings, each wheel's verdict, the notes on each job, and a table of the jobs."""
    if arguments.dry_run:
        show_plan(terminal, report)
        return
    jobs: Sequence[JobSummary] = report.details["jobs"]
    patches, wheels = report.patches or (), report.wheels or ()
    terminal.say()
    if has_conflict(patches):
        show_patches(terminal, patches)
    elif report.ok and any(job.installed for job in jobs):
        # In a loop of edits and installs, neither the patches nor the required files change, so both are left out.
        wheels = tuple(replace(wheel, required=()) for wheel in wheels)
    else:
        _show_patch_names(terminal, patches)
    show_findings(terminal, report.findings or ())
    show_sets(terminal, wheels)
    for job in jobs:
        for note in _notes_on_job(job):
            terminal.say(one_line(note))
    if len(jobs) > 1:
        terminal.say()
        show_table(terminal, JOB_HEADINGS, map(job_row, jobs))
        _show_further_errors(terminal, report, jobs)
    show_history(terminal, report)


def _show_patch_names(terminal: Terminal, patches: Sequence[PatchResult]) -> None:
    """Print a line for each status, with the names of the patches that have it."""
    for status in dict.fromkeys(patch.status for patch in patches):
        names = [patch.name for patch in patches if patch.status == status]
        terminal.say(f"Patches {status}: {', '.join(names)}")


def _show_further_errors(terminal: Terminal, report: Report, jobs: Sequence[JobSummary]) -> None:
    """Print each job's error, unless it is the report's own, which ends the output anyway."""
    final_message = report.error.message if report.error else None
    for job in jobs:
        if job.error and job.error.message != final_message:
            terminal.fail(f"{job.project} {job.arch}: {job.error.message}", job.error.fix)


def _notes_on_job(job: JobSummary) -> Iterator[str]:
    """Yield what the user should know of a job besides its wheel's verdict."""
    if job.facts.uncommitted_changes and not job.installed:
        yield f"The checkout of {job.project} has uncommitted changes."
    if job.status != "reused":  # A reused wheel's facts describe an earlier run's compile.
        yield from _notes_on_compile(job.facts)
    if job.symbols:
        yield f"Debug symbols: {job.symbols}"
    if job.installed:
        installed = job.installed
        yield f"Installed into {installed.python}: {installed.written} files written, {installed.removed} removed."
        if installed.pip_command:
            yield f"It needs more packages. Run: {installed.pip_command}"
    if job.facts.shard:
        share = job.facts.shard
        yield f"Shard {share.name} compiled its share: {share.objects} of {share.all_objects} objects."
    if job.status == "stopped":
        yield from _notes_on_features(job.facts)
        yield f"{job.project} stopped as asked, and nothing was published. The log is {job.log}"
    if job.compile_commands:
        yield f"For your editor: clangd --compile-commands-dir={job.compile_commands.parent}"


def _notes_on_compile(facts: BuildFacts) -> Iterator[str]:
    """Yield the compiler cache's hit rate, and where a long compile's time went."""
    cache, timings = facts.compiler_cache, facts.timings
    if cache and cache.hit_rate is not None:
        yield f"{cache.name}: {cache.hit_rate:.0%} hits ({cache.hits} hits, {cache.misses} misses)"
    elif cache and timings and timings.compiles:
        yield f"{cache.name} could cache none of the compiles; its statistics say why."
    if timings and timings.seconds > _SECONDS_WORTH_A_BREAKDOWN:
        yield "Time by target: " + ", ".join(
            f"{target.name} {target.share:.0%}" for target in timings.targets[:4]
        )
        yield "Slowest: " + ", ".join(
            f"{source.file} {source.seconds:.0f} s" for source in timings.slowest[:3]
        )


def _notes_on_features(facts: BuildFacts) -> Iterator[str]:
    """Yield the features that CMake turned on, and those that it turned off."""
    enabled = [option for option, is_on in facts.features.items() if is_on]
    disabled = [option for option, is_on in facts.features.items() if not is_on]
    if enabled:
        yield f"Features on: {', '.join(enabled)}"
    if disabled:
        yield f"Features off: {', '.join(disabled)}"
