"""Runs every job of a plan, and sums them up in one report."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel import data
from rockwheel.build.job_run import JobRun
from rockwheel.build.job_summary import JobSummary, summarize
from rockwheel.build.nightly.last_green import remember_green
from rockwheel.build.nightly.python_support import unsupported_python
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel
from rockwheel.build.planning.extension_paths import check_extension_paths
from rockwheel.build.planning.host_check import examine_for_build, refusal
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.planning.plan import Plan
from rockwheel.build.run_job import run_job
from rockwheel.config.projects import left_out
from rockwheel.core.errors import InterruptedByUserError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask_environment
from rockwheel.toolchain.doctor import HostCheck
from rockwheel.verification.allowances import unused


def run_plan(plan: Plan) -> Report:
    """Run the plan's jobs in order. A job that fails stops only those that need its wheel."""
    jobs = plan.preview()  # Wrong usage in the last job should not wait for the first job to compile.
    if plan.host.windows and not plan.goal.until:
        for job in jobs:
            check_extension_paths(job)
    host_warnings = check_host(plan)
    plan_run = _PlanRun(plan)
    try:
        for config in plan.configs:
            plan_run.build_projects(config)
    except KeyboardInterrupt:
        caveat = "; --clean would start over" if plan.settings.clean else ""
        plan_run.interruption = InterruptedByUserError(
            "Interrupted.", f"Run the same command to go on from here{caveat}."
        )
    return plan_run.report(host_warnings)


def check_host(plan: Plan) -> list[HostCheck]:
    """Refuse a machine that is not ready to build. Show and return the warnings about it."""
    checks = examine_for_build(plan)
    error = refusal(checks)
    if error:
        raise error
    warnings = [check for check in checks if check.status == "warning"]
    for check in warnings:
        plan.host.progress.warn(f"{check.message} Fix: {check.fix}")
    return warnings


@dataclass
class _PlanRun:
    """Runs a plan's jobs, and remembers how each one ended."""

    plan: Plan
    jobs: list[JobSummary] = field(default_factory=list)
    """The report has a row for each of these."""
    counted_runs: list[JobRun] = field(default_factory=list)
    """These runs decide the exit code. An optional project that has failed is not among them."""
    interruption: RockwheelError | None = None
    shown_notes: set[str] = field(default_factory=set)
    started_projects: set[str] = field(default_factory=set)

    def build_projects(self, config: BuildConfig) -> None:
        """Build each project for one configuration, against the wheels of the projects before it."""
        built = dict(config.earlier)
        missing: set[str] = set()
        for project in self.plan.projects:
            name = project.recipe.name
            reason = self._reason_to_skip(project, missing)
            if reason:
                python = config.toolchain.python.version
                self.jobs.append(JobSummary(name, config.arch.label, python, "skipped", reason))
            else:
                wheels = self._run(self.plan.job(config, project, built))
                if wheels:
                    built[name] = BuiltWheel.of(*wheels)
            if name not in built and not project.optional and not self.plan.goal.until:
                missing.add(name)

    def report(self, host_warnings: list[HostCheck]) -> Report:
        """Return the report of the whole run. Its error is the first one that occurred."""
        unplanned_jobs = _unplanned_jobs(self.plan)
        outcomes = [run.outcome for run in self.counted_runs]
        errors = [self.interruption, *(outcome.error for outcome in outcomes)]
        errors += [job.error for job in unplanned_jobs]
        projects = {run.job.project.source: run.job.project for run in self.counted_runs}
        findings = list(dict.fromkeys(finding for outcome in outcomes for finding in outcome.findings))
        wheels = tuple(wheel for outcome in outcomes for wheel in outcome.wheels)

        jobs = [*self.jobs, *unplanned_jobs]
        # An allowance is known to be unused only if every wheel has been checked.
        all_built = all(job.status in ("built", "reused") for job in jobs)
        if all_built and not self.interruption:
            wheel_findings = [finding for wheel in wheels for finding in wheel.findings]
            findings += unused(self.plan.settings.allowances, [*findings, *wheel_findings])
        return Report(
            error=next((error for error in errors if error), None),
            steps=tuple(step for outcome in outcomes for step in outcome.steps),
            patches=tuple(patch for project in projects.values() for patch in project.patched.results),
            findings=tuple(findings),
            wheels=wheels,
            details={"jobs": jobs, "checks": host_warnings},
        )

    def _reason_to_skip(self, project: PatchedProject, missing: Collection[str]) -> str | None:
        """Return why a project cannot be built, or None if it can. `missing` names those that gave no wheel."""
        if self.plan.goal.until and not project.can_stop:
            return "this run stops before any wheel"
        for dependency in (*project.recipe.needs, *project.recipe.pins):
            if dependency in missing:
                return f"it needs {dependency}"
        return None

    def _run(self, job: Job) -> list[Path]:
        """Run one job. Return its verified wheels, or none if it did not get that far."""
        progress, name = self.plan.host.progress, job.project.recipe.name
        progress.begin_job(job.title)
        for note in _notes_on_variables(job):
            if note not in self.shown_notes:
                self.shown_notes.add(note)
                progress.note(note)

        # A project's jobs share a work folder, so --clean empties it only for the first.
        run = JobRun(
            job, self.plan.host, clean=self.plan.settings.clean and name not in self.started_projects
        )
        self.counted_runs.append(run)  # Its steps are reported even if it is interrupted.
        run.outcome.error = unsupported_python(job)
        wheels = [] if run.outcome.error else run_job(run)
        if run.outcome.steps:
            self.started_projects.add(name)
        if wheels:
            remember_green(run)
        progress.end_job()
        self.jobs.append(summarize(run))
        if job.project.optional and not wheels:
            self.counted_runs.pop()
            error = run.outcome.error
            progress.warn(left_out(name, error.message if error else "It was refused."))
        return wheels


def _unplanned_jobs(plan: Plan) -> list[JobSummary]:
    """Return a failed job for each wheel that a missing Python or a failed companion has left out of the plan."""
    jobs = []
    for name, error in plan.failed_companions.items():
        for config in plan.configs:
            python = config.toolchain.python.version
            jobs.append(JobSummary(name, config.arch.label, python, "failed", error.message, error))
    for python, error in plan.missing_pythons.items():
        for arch in dict.fromkeys(config.arch.label for config in plan.configs):
            for project in plan.projects:
                jobs.append(JobSummary(project.recipe.name, arch, python, "failed", error.message, error))
    return jobs


def _notes_on_variables(job: Job) -> list[str]:
    """Return the lines that tell the user which of their variables reach the build, and which do not."""
    environment = job.call.environment
    notes = []
    if environment.passed:
        passed = [f"{name}={value}" for name, value in mask_environment(environment.passed).items()]
        notes.append(f"Passed on from the environment: {', '.join(passed)}")
    if environment.dropped:
        flags = data.load("environment")["set-by-flag"]
        dropped = [f"{name} (use {flags.get(name.upper(), '--env')})" for name in environment.dropped]
        notes.append(f"Dropped from the environment: {', '.join(dropped)}")
    return notes
