"""Prints the report of `build --dry-run`."""

from collections.abc import Sequence

from rockwheel.build.planning.dry_run import PlannedFile, PlannedJob
from rockwheel.cli.console import Terminal
from rockwheel.cli.render import show_patches, show_settings
from rockwheel.core.report import Report


def show_plan(terminal: Terminal, report: Report) -> None:
    """Print the settings, the patches that would be applied, and what each job would do."""
    show_settings(terminal, report.details["settings"])
    terminal.say()
    show_patches(terminal, report.patches or (), written=False)
    jobs: Sequence[PlannedJob] = report.details["plan"]
    for job in jobs:
        terminal.say(f"\n{job.project} {job.version or ''} for {', '.join(job.targets)}, {job.tag}", "bold")
        _show_section(terminal, "Folders", _folder_lines(job))
        _show_section(terminal, "Backend", _backend_lines(job))
        _show_section(terminal, "Stage", [_staged_file_line(file) for file in job.stage])
        _show_section(terminal, "Built against", job.built_against)
        _show_section(terminal, "Required in the wheel", job.required)
        _show_section(terminal, "Commands", job.commands)
        assignments = [f"{name}={value}" for name, value in sorted(job.environment.items())]
        _show_section(terminal, "Environment", assignments)
        _show_section(terminal, "Passed on from the caller", list(job.passed_variables))
        _show_section(terminal, "Dropped from the caller", job.dropped_variables)


def _show_section(terminal: Terminal, heading: str, lines: Sequence[str]) -> None:
    """Print a heading with its lines indented below it, or nothing if there are no lines."""
    if lines:
        terminal.say("\n    ".join([f"  {heading}", *lines]))


def _folder_lines(job: PlannedJob) -> list[str]:
    lines = [
        f"source {job.source}",
        f"copy   {job.copy}",
        f"work   {job.work_dir}",
        f"output {job.output_dir}",
    ]
    if job.install:
        lines.append(f"install into {job.install}")
    return lines


def _backend_lines(job: PlannedJob) -> list[str]:
    """Return the backend's name, its settings as `python -m build` takes them, and what is checked."""
    settings = [f"-C{key}={value}" for key, value in job.config_settings.items()]
    check = "checked" if job.install_rule_check else "none to check, since it packs whole folders"
    return [job.backend, *settings, f"install rules: {check}"]


def _staged_file_line(file: PlannedFile) -> str:
    if file.sources:
        origin = " or ".join(file.sources)
    elif file.when == "before-configure":
        origin = "written by rockwheel"
    else:
        origin = "made by the build"
    return f"{file.path} ({file.when}): {origin}"
