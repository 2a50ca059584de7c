"""Runs every job of a plan."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from rockwheel import data
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel
from rockwheel.build.planning.host_check import examine_for_build, refusal
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.planning.plan import Plan
from rockwheel.build.run_job import run_job
from rockwheel.config.projects import left_out
from rockwheel.core.errors import InterruptedByUserError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask_environment
from rockwheel.verification.allowances import unused


def run_plan(plan: Plan) -> Report:
    """A failed job stops only those that need its wheel."""
    plan.preview()  # wrong usage in the last job should not wait for the first to compile
    checks = examine_for_build(plan)
    if unready := refusal(checks):
        raise unready
    warnings = [check for check in checks if check.status == "warning"]
    for check in warnings:
        plan.host.progress.warn(f"{check.message} Fix: {check.fix}")
    run = _Run(plan)
    interrupted: RockwheelError | None = None
    try:
        for config in plan.configs:
            run.build(config)
    except KeyboardInterrupt:
        caveat = "; --clean would start over" if plan.settings.clean else ""
        interrupted = InterruptedByUserError(
            "Interrupted.", f"Run the same command to go on from here{caveat}."
        )

    rows, outcomes = run.rows, [each.outcome for each in run.outcomes]
    for python, error in plan.unavailable.items():
        failure = {"status": "failed", "reason": error.message, "error": error.to_json()}
        rows += [
            {"project": each.recipe.name, "arch": arch, "python": python, **failure}
            for arch in dict.fromkeys(config.arch.label for config in plan.configs)
            for each in plan.projects
        ]
    errors = [interrupted, *(each.error for each in outcomes), *plan.unavailable.values()]
    patches = {each.job.project.source: each.job.project.patched.results for each in run.outcomes}
    findings = list(dict.fromkeys(finding for each in outcomes for finding in each.findings))
    wheels = tuple(wheel for each in outcomes for wheel in each.wheels)
    if all(row["status"] in ("built", "reused") for row in rows) and not interrupted:
        findings += unused(
            plan.settings.allowances, [*findings, *(it for each in wheels for it in each.findings)]
        )
    return Report(
        error=next(filter(None, errors), None),
        steps=tuple(step for each in outcomes for step in each.steps),
        patches=tuple(patch for results in patches.values() for patch in results),
        findings=tuple(findings),
        wheels=wheels,
        details={"jobs": rows, "checks": list(map(asdict, warnings))},
    )


class _Run:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._progress = plan, plan.host.progress
        self._told: set[str] = set()
        self.outcomes: list[JobRun] = []
        """Those that decide the exit code."""
        self.rows: list[dict[str, Any]] = []

    def build(self, config: BuildConfig) -> None:
        built = dict(config.earlier)
        lost: set[str] = set()
        for project in self._plan.projects:
            name = project.recipe.name
            if reason := self._reason_to_skip(project, lost):
                where = {
                    "project": name,
                    "arch": config.arch.label,
                    "python": config.toolchain.python.version,
                }
                self.rows.append({**where, "status": "skipped", "reason": reason})
            elif wheels := self._run(self._plan.job(config, project, built), optional=project.optional):
                built[name] = wheels
            if name not in built and not (project.optional or self._plan.goal.until):
                lost.add(name)

    def _reason_to_skip(self, project: PatchedProject, lost: Collection[str]) -> str | None:
        if self._plan.goal.until and not project.can_stop:
            return "this run stops before any wheel"
        return next(
            (f"it needs {it}" for it in (*project.recipe.needs, *project.recipe.pins) if it in lost), None
        )

    def _run(self, job: Job, *, optional: bool) -> BuiltWheel | None:
        name = job.project.recipe.name
        self._progress.begin_job(job.title)
        for line in _stray_variables(job):
            if line not in self._told:
                self._told.add(line)
                self._progress.note(line)
        first = not any(row["project"] == name and row["status"] != "skipped" for row in self.rows)
        run = JobRun(job, self._plan.host, clean=self._plan.settings.clean and first)
        outcome = run.outcome
        self.outcomes.append(run)
        wheels = run_job(run)
        self._progress.end_job()
        self.rows.append(_summary(run))
        if optional and not wheels:
            self.outcomes.pop()
            self._progress.warn(left_out(name, outcome.error.message if outcome.error else "It was refused."))
        return BuiltWheel.of(*wheels) if wheels else None


def _stray_variables(job: Job) -> list[str]:
    passed = [f"{name}={value}" for name, value in mask_environment(job.call.environment.passed).items()]
    lines = [f"Passed on from the environment: {', '.join(passed)}"] if passed else []
    if dropped := job.call.environment.dropped:
        flags = data.load("environment")["set-by-flag"]
        named = [f"{name} (use {flags.get(name.upper(), '--env')})" for name in dropped]
        lines.append(f"Dropped from the environment: {', '.join(named)}")
    return lines


def _summary(run: JobRun) -> dict[str, Any]:
    outcome = run.outcome
    error = outcome.error
    row = {
        **run.job.identity(),
        "status": outcome.status,
        "seconds": round(sum(step.seconds for step in outcome.steps), 2),
        "wheel": outcome.wheels[0].path if outcome.wheels else None,
        "log": str(run.job.layout.log) if run.job.layout.log.exists() else None,
        "error": error.to_json() if error else None,
        **asdict(outcome.facts),
    }
    if outcome.installed:
        row["installed"] = asdict(outcome.installed)
    if outcome.symbols:
        row["symbols"] = str(outcome.symbols)
    if outcome.compile_commands:
        row["compile_commands"] = str(outcome.compile_commands)
    return row
