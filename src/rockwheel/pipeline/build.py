"""Runs every job of a plan, or describes them."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rockwheel.core.errors import InterruptedByUserError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask_environment
from rockwheel.pipeline.doctor import examine_for_build, refusal
from rockwheel.pipeline.install_rocm import install_command
from rockwheel.pipeline.plan import Made, Plan
from rockwheel.pipeline.run_job import JobRun, Outcome
from rockwheel.steps.backend import driver_command
from rockwheel.steps.hipify import hipify_command
from rockwheel.steps.job import Job
from rockwheel.steps.patch import apply_patches
from rockwheel.steps.venv import build_venv, install_commands


def run_plan(plan: Plan) -> Report:
    """A failed job stops only those that need its wheel."""
    progress = plan.host.progress
    checks = examine_for_build(plan)
    if unready := refusal(checks):
        raise unready
    for check in checks:
        if check.status == "warning":
            progress.warn(f"{check.message} Fix: {check.fix}")
    outcomes: list[Outcome] = []
    rows: list[dict[str, Any]] = []
    cleaned: set[Path] = set()
    told: set[str] = set()
    interrupted: RockwheelError | None = None
    try:
        for row in plan.rows:
            made = dict(row.earlier)
            lost: set[str] = set()
            for project in plan.projects:
                recipe = project.recipe
                if missing := lost.intersection((*recipe.needs, *recipe.pins)):
                    lost.add(recipe.name)
                    where = {
                        "project": recipe.name,
                        "arch": row.arch.label,
                        "python": row.toolchain.python.version,
                    }
                    rows.append({**where, "status": "skipped", "reason": f"it needs {min(missing)}"})
                    continue
                job = plan.job(row, project, made)
                outcomes.append(outcome := Outcome(job))
                progress.begin_job(job.title)
                for line in _stray_variables(job):
                    if line not in told:
                        told.add(line)
                        progress.note(line)
                JobRun(outcome, plan.host).run(clean=plan.settings.clean and job.work not in cleaned)
                progress.end_job()
                cleaned.add(job.work)
                rows.append(_summary(outcome))
                if outcome.wheel and outcome.status in ("built", "reused"):
                    made[recipe.name] = Made.of(job.folder / Path(outcome.wheel.path).name)
                else:
                    lost.add(recipe.name)
    except KeyboardInterrupt:
        interrupted = InterruptedByUserError("Interrupted.", "Run the same command to go on from here.")

    for python, error in plan.unavailable.items():
        failure = {
            "status": "failed",
            "reason": error.message,
            "error": {"message": error.message, "fix": error.fix},
        }
        labels = dict.fromkeys(row.arch.label for row in plan.rows)
        rows += [
            {"project": each.recipe.name, "arch": arch, "python": python, **failure}
            for arch in labels
            for each in plan.projects
        ]
    errors = [interrupted, *(each.error for each in outcomes), *plan.unavailable.values()]
    patches = {(each.job.source, patch.name): patch for each in reversed(outcomes) for patch in each.patches}
    return Report(
        error=next(filter(None, errors), None),
        steps=tuple(step for each in outcomes for step in each.steps),
        patches=tuple(patches.values()),
        findings=tuple(dict.fromkeys(finding for each in outcomes for finding in each.findings)),
        wheels=tuple(each.wheel for each in outcomes if each.wheel),
        details={"jobs": rows, "checks": [asdict(check) for check in checks if check.status == "warning"]},
    )


def _stray_variables(job: Job) -> list[str]:
    passed = [f"{name}={value}" for name, value in mask_environment(job.environment.passed).items()]
    lines = [f"Passed on from the environment: {', '.join(passed)}"] if passed else []
    if dropped := job.environment.dropped:
        lines.append(f"Dropped from the environment: {', '.join(dropped)} (--env NAME=VALUE sets one)")
    return lines


def _identity(job: Job) -> dict[str, Any]:
    return {
        "project": job.recipe.name,
        "arch": job.arch.label,
        "python": job.toolchain.python.version,
        "passed_variables": mask_environment(job.environment.passed),
        "dropped_variables": job.environment.dropped,
    }


def _summary(outcome: Outcome) -> dict[str, Any]:
    error = outcome.error
    return {
        **_identity(outcome.job),
        "status": outcome.status,
        "seconds": round(sum(step.seconds for step in outcome.steps), 2),
        "wheel": outcome.wheel.path if outcome.wheel else None,
        "log": str(outcome.job.log) if outcome.job.log.exists() else None,
        "error": {"message": error.message, "fix": error.fix} if error else None,
        **outcome.facts,
    }


def describe_plan(plan: Plan, settings: Mapping[str, Any]) -> Report:
    """The dry run. It writes into no source tree."""
    jobs = []
    for row in plan.rows:
        made = dict(row.earlier)
        for project in plan.projects:
            job = plan.job(row, project, made)
            name = job.recipe.name
            made[name] = Made(job.version or f"<version of {name}>", job.folder / f"{name}-*.whl")
            jobs.append(_describe(job, plan))
    checked = [
        apply_patches(plan.host, each.source, each.patches, check=True, lasting=False)
        for each in plan.projects
    ]
    return Report(
        error=next((each.error for each in checked if each.error), None),
        patches=tuple(result for each in checked for result in each.results),
        details={"settings": settings, "plan": jobs},
    )


def _describe(job: Job, plan: Plan) -> dict[str, Any]:
    venv = build_venv(job.work, plan.host)
    hipify = job.recipe.hipify
    commands = [
        *([install_command(plan.settings)] if plan.settings.install_rocm else []),
        *([hipify_command(hipify)] if hipify and (job.source / hipify.script).is_file() else []),
        [str(job.toolchain.build_python), "-m", "venv", "--without-pip", str(venv.folder)],
        *(["pip", *arguments] for arguments in install_commands(job, venv)),
        driver_command(job, venv.python),
    ]
    return {
        **_identity(job),
        "source": str(job.source),
        "version": job.version,
        "targets": job.arch.targets,
        "tag": job.toolchain.python.tag,
        "backend": job.backend.name,
        "config_settings": job.config_settings,
        "install_rule_check": job.backend.has_install_rules,
        "flash_attention": job.flash_attention,
        "stage": [
            {"path": each.file.path, "when": each.file.when, "sources": each.sources}
            for each in job.staged
            if each.sources or not each.file.optional
        ],
        "built_against": [wheel.name for wheel in job.siblings] if job.recipe.needs else [],
        "required": job.required,
        "commands": [shlex.join(command) for command in commands],
        "environment": mask_environment(job.environment.whole),
        "work_dir": str(job.work),
        "output_dir": str(job.output),
    }
