"""Describes what a plan would do, for `build --dry-run`. It writes nothing."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.build.planning.job import Job
from rockwheel.build.planning.plan import Plan
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask, mask_environment
from rockwheel.pytorch.hipify import hipify_command
from rockwheel.toolchain.install_rocm import install_command


@dataclass(frozen=True)
class PlannedFile:
    """Says when a file would be staged into the copy of the tree, and where it would be looked for."""

    path: str
    when: str
    sources: Sequence[str]


@dataclass(frozen=True)
class PlannedJob:
    """Describes one job, with the user's secrets masked. The field names are the keys of the JSON."""

    project: str
    version: str | None
    arch: str
    targets: Sequence[str]
    python: str
    tag: str

    source: Path
    copy: Path
    work_dir: Path
    output_dir: Path
    install: Path | None
    """With --install, this is the Python whose environment would get the wheel."""

    backend: str
    config_settings: Mapping[str, str]
    install_rule_check: bool
    flash_attention: bool
    stage: Sequence[PlannedFile]
    built_against: Sequence[str]
    """These wheels would be installed for the build, as torch is for torchvision."""
    required: Sequence[str]
    commands: Sequence[str]

    environment: Mapping[str, str]
    passed_variables: Mapping[str, str]
    dropped_variables: Sequence[str]


def describe_plan(plan: Plan, settings: Mapping[str, Any]) -> Report:
    """Return a report of the settings, the patches and the jobs. A patch that conflicts is its error."""
    jobs = [_describe_job(job, plan) for job in plan.preview()]
    patch_outcomes = [project.patched for project in plan.projects]
    return Report(
        error=next((outcome.error for outcome in patch_outcomes if outcome.error), None),
        patches=tuple(result for outcome in patch_outcomes for result in outcome.results),
        details={"settings": settings, "plan": jobs},
    )


def _describe_job(job: Job, plan: Plan) -> PlannedJob:
    """Return what --dry-run shows of one job."""
    environment = job.call.environment
    staged_files = [staged for staged in job.payload.files if staged.sources or not staged.file.optional]
    return PlannedJob(
        project=job.project.recipe.name,
        version=job.version,
        arch=job.arch.label,
        targets=job.arch.targets,
        python=job.toolchain.python.version,
        tag=job.toolchain.python.tag,
        source=job.project.source,
        copy=job.layout.source,
        work_dir=job.layout.work,
        output_dir=job.output,
        install=job.goal.install.python if job.goal.install else None,
        backend=job.project.backend.name,
        config_settings={key: mask(value) for key, value in job.call.config_settings.items()},
        install_rule_check=job.project.backend.has_install_rules,
        flash_attention=job.payload.flash_attention,
        stage=[PlannedFile(staged.file.path, staged.file.when, staged.sources) for staged in staged_files],
        built_against=[wheel.name for wheel in job.requirements.wheels],
        required=job.payload.required,
        commands=[shlex.join(map(mask, command)) for command in _commands_before_backend(job, plan)],
        environment=mask_environment(environment.whole),
        passed_variables=mask_environment(environment.passed),
        dropped_variables=environment.dropped,
    )


def _commands_before_backend(job: Job, plan: Plan) -> list[Sequence[str]]:
    """Return the commands that would install the SDK, hipify the tree and make the build's environment."""
    commands: list[Sequence[str]] = []
    if plan.settings.install_rocm:
        commands.append(install_command(plan.settings))
    hipify = job.project.recipe.hipify
    if hipify and (job.project.source / hipify.script).is_file():
        commands.append(hipify_command(hipify))
    venv = job.layout.venv(plan.host)
    commands.append([str(job.toolchain.build_python), "-m", "venv", "--without-pip", str(venv.folder)])
    for arguments in job.requirements.installs(job.project.source):
        commands.append(["uv", "pip", *arguments])
    return commands
