"""Runs every job of a plan."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rockwheel import data
from rockwheel.build.host_check import examine_for_build, refusal
from rockwheel.build.job import Job
from rockwheel.build.plan import BuiltWheel, Plan
from rockwheel.build.run_job import JobRun, Outcome
from rockwheel.core.errors import InterruptedByUserError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask_environment


def run_plan(plan: Plan) -> Report:
    """A failed job stops only those that need its wheel."""
    progress = plan.host.progress
    plan.preview()  # wrong usage in the last job should not wait for the first to compile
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
    stops = plan.settings.until or plan.settings.cmake_target
    try:
        for row in plan.rows:
            made = dict(row.earlier)
            lost: set[str] = set()
            for project in plan.projects:
                recipe = project.recipe
                missing = lost.intersection((*recipe.needs, *recipe.pins))
                has_cmake = project.backend.has_install_rules or recipe.setuptools_cmake_dir
                if missing or (stops and (recipe.needs or not has_cmake)):
                    lost.update([recipe.name] if missing else [])
                    reason = f"it needs {min(missing)}" if missing else "this run stops before any wheel"
                    where = {
                        "project": recipe.name,
                        "arch": row.arch.label,
                        "python": row.toolchain.python.version,
                    }
                    rows.append({**where, "status": "skipped", "reason": reason})
                    continue
                job = plan.job(row, project, made)
                outcomes.append(outcome := Outcome(job))
                progress.begin_job(job.title)
                for line in _stray_variables(job):
                    if line not in told:
                        told.add(line)
                        progress.note(line)
                JobRun(outcome, plan.host, plan.settings).run(
                    clean=plan.settings.clean and job.work not in cleaned
                )
                progress.end_job()
                cleaned.add(job.work)
                rows.append(_summary(outcome))
                if outcome.wheel and outcome.status in ("built", "reused"):
                    made[recipe.name] = BuiltWheel.of(job.folder / Path(outcome.wheel.path).name)
                elif not outcome.stopped:
                    lost.add(recipe.name)
    except KeyboardInterrupt:
        caveat = "; --clean would start over" if plan.settings.clean else ""
        interrupted = InterruptedByUserError(
            "Interrupted.", f"Run the same command to go on from here{caveat}."
        )

    for python, error in plan.unavailable.items():
        failure = {"status": "failed", "reason": error.message, "error": error.to_json()}
        labels = dict.fromkeys(row.arch.label for row in plan.rows)
        rows += [
            {"project": each.recipe.name, "arch": arch, "python": python, **failure}
            for arch in labels
            for each in plan.projects
        ]
    errors = [interrupted, *(each.error for each in outcomes), *plan.unavailable.values()]
    patches = {
        (each.job.checkout, patch.name): patch for each in reversed(outcomes) for patch in each.patches
    }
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
        flags = data.load("environment")["set-by-flag"]
        named = [f"{name} (use {flags.get(name.upper(), '--env')})" for name in dropped]
        lines.append(f"Dropped from the environment: {', '.join(named)}")
    return lines


def _summary(outcome: Outcome) -> dict[str, Any]:
    error = outcome.error
    return {
        **job_identity(outcome.job),
        "status": outcome.status,
        "seconds": round(sum(step.seconds for step in outcome.steps), 2),
        "wheel": outcome.wheel.path if outcome.wheel else None,
        "log": str(outcome.job.log) if outcome.job.log.exists() else None,
        "error": error.to_json() if error else None,
        **outcome.facts,
    }


def job_identity(job: Job) -> dict[str, Any]:
    return {
        "project": job.recipe.name,
        "arch": job.arch.label,
        "python": job.toolchain.python.version,
        "passed_variables": mask_environment(job.environment.passed),
        "dropped_variables": job.environment.dropped,
    }
