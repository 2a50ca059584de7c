"""Runs the steps of one job, in order."""

from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from rockwheel.build.backend.session import RunningBackend, start_backend
from rockwheel.build.facts import CacheUse, Timings
from rockwheel.build.job_run import JobRun
from rockwheel.build.steps.compile import Meter, compile_targets
from rockwheel.build.steps.configure import run_configure
from rockwheel.build.steps.pack import run_pack
from rockwheel.build.steps.patch import run_patch
from rockwheel.build.steps.preflight import check_import_can_run, preflight
from rockwheel.build.steps.publish import publish
from rockwheel.build.steps.stage import run_stage, stage_files
from rockwheel.build.steps.verify import has_passed, load_checks, run_verify
from rockwheel.build.work_folder import reuse, upkeep
from rockwheel.build.work_folder.cmake_folder import DEVICE, HOST
from rockwheel.build.work_folder.state import WheelRecord
from rockwheel.build.work_folder.user_paths import DATABASE
from rockwheel.core.errors import RefusedError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.required_checks import unmet_requirement
from rockwheel.system.faults import blame_full_disk, explain_os_error


def run_job(run: JobRun) -> list[Path]:
    """Run the job and fill in its outcome. Return the verified wheels, as they lie in the work folder."""
    outcome = run.outcome
    try:
        with run.resources:
            return _run_steps(run)
    except RefusedError as refusal:
        outcome.status = "refused"
        outcome.findings += refusal.findings
    except RockwheelError as error:
        outcome.status = "failed"
        outcome.error = blame_full_disk(error, run.job.layout.work)
    except OSError as error:
        outcome.status = "failed"
        outcome.error = explain_os_error(error)
    return []


def _run_steps(run: JobRun) -> list[Path]:
    job, outcome = run.job, run.outcome
    with run.step("preflight"):
        run_preflight(run)
        upkeep.open_work_folder(run)
    with run.step("patch"):
        run_patch(run)
        reusable_record = reuse.current_record(job, run.state)

    record = _reuse(run, reusable_record) if reusable_record else _build(run)
    if record is None:
        outcome.status = "stopped"
        if (job.layout.work / DATABASE).exists():
            outcome.compile_commands = job.layout.work / DATABASE
        return []

    if has_passed(job.checks, record):
        outcome.wheels = tuple(record.final.reports)
        run.skip_steps("verify")
    else:
        with run.step("verify"):
            run_verify(run, record)
    if not outcome.verified:
        outcome.status = "refused"
        return []
    if error := unmet_requirement(job.checks.require, outcome.wheels):
        raise error

    if job.layout.symbols.exists():
        outcome.symbols = job.layout.symbols
    if job.goal.publish:
        with run.step("publish"):
            run_publish(run, record)
    if job.goal.install:
        with run.step("install"):
            from rockwheel.build.steps.install import (
                run_install,  # Other builds need not wait for its imports.
            )

            run_install(run, record)
    outcome.status = "reused" if reusable_record else "built"
    return [job.layout.wheels / name for name in record.result]


def _build(run: JobRun) -> WheelRecord | None:
    """Make the wheels and return their record, or None if --until stops the job before that."""
    until = run.job.goal.until
    with run.step("stage"):
        upkeep.discard_outdated(run)
        run_stage(run)
    with upkeep.recording_the_build(run):
        with run.step("configure"):
            backend = launch_backend(run)
            if not until:
                load_checks()
            run_configure(run, backend)
            upkeep.note_configured(run)
        if until == "configure":
            return None
        with run.step("compile"):
            run_compile(run, backend)
        if until == "compile":
            return None
        with run.step("pack"):
            wheels = run_pack(run, backend)
    return upkeep.record_wheels(run, wheels)


def _reuse(run: JobRun, record: WheelRecord) -> WheelRecord:
    """Report an earlier run's wheels as if this run had made them."""
    run.skip_steps("stage", "configure", "compile", "pack")
    run.outcome.facts = record.facts
    run.outcome.findings += tuple(record.findings)
    return record


def run_preflight(run: JobRun) -> None:
    """Refuse a job that cannot succeed, and claim its work folder."""
    job = run.job
    if not job.goal.until:
        check_import_can_run(job.checks, job.title, run.host)
    destinations = [job.output] if job.goal.publish else []
    if job.goal.install:
        destinations.append(job.goal.install.site)
    preflight(job.project.source, destinations, job.layout.work)


def launch_backend(run: JobRun) -> RunningBackend:
    """Start the build backend, which lives until the job ends."""
    cache, tools = run.job.compiler_cache, run.state.cmake.tools
    identity = cache.identity(tools[HOST], tools[DEVICE]) if cache else {}
    _METERS[id(run)] = Meter(run.job.layout.cmake, cache, run.host)
    return run.resources.enter_context(start_backend(run.job.call, run.host, run.user_paths, identity))


_METERS: dict[int, Meter] = {}


def run_compile(run: JobRun, backend: RunningBackend) -> None:
    """Run ninja, measure it, and stage the files that the build itself provides."""
    job = run.job
    for finding in job.project.patched.findings:
        if finding.subject != "lint":  # That finding only counts the warnings.
            run.host.progress.warn(f"{finding.file}: {finding.message}")
    compile_targets(backend, job.layout.cmake, job.goal.cmake_targets, stop=bool(job.goal.until))
    measured = _METERS.pop(id(run)).facts()
    run.outcome.facts.timings = TypeAdapter(Timings).validate_python(measured["timings"])
    if measured["compiler_cache"]:
        run.outcome.facts.compiler_cache = CacheUse(**measured["compiler_cache"])
    if not job.goal.until:
        run.staged = stage_files(job.payload.files, job.layout.source)


def run_publish(run: JobRun, record: WheelRecord) -> None:
    """Put the wheels, their reports and their debug symbols into the output folder."""
    job, outcome = run.job, run.outcome
    details = {"build": job.published_facts() | asdict(record.facts)}
    report = Report(None, None, job.project.patched.results, outcome.findings, outcome.wheels, details)
    outcome.wheels = publish(record, report, job.layout, job.output, run.host)
    if outcome.symbols:
        outcome.symbols = Path(outcome.wheels[0].path).with_suffix(".symbols")
