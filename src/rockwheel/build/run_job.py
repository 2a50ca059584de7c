"""Runs the steps of one job, in order."""

from pathlib import Path

from rockwheel.build.backend.session import RunningBackend, start_backend
from rockwheel.build.job_run import JobRun
from rockwheel.build.steps.compile import Meter, run_compile
from rockwheel.build.steps.configure import run_configure
from rockwheel.build.steps.pack import run_pack
from rockwheel.build.steps.patch import run_patch
from rockwheel.build.steps.preflight import run_preflight
from rockwheel.build.steps.publish import run_publish
from rockwheel.build.steps.stage import run_stage
from rockwheel.build.steps.verify import has_passed, load_checks, run_verify
from rockwheel.build.work_folder import reuse, upkeep
from rockwheel.build.work_folder.state import WheelRecord
from rockwheel.build.work_folder.tools import DEVICE, HOST
from rockwheel.build.work_folder.user_paths import DATABASE
from rockwheel.core.check_options import unmet_requirement
from rockwheel.core.errors import RefusedError, RockwheelError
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
    """Take the job from the checkout to its published or installed wheels, and return them."""
    job, outcome = run.job, run.outcome
    with run.step("preflight"):
        run_preflight(run)
        upkeep.open_work_folder(run)
    with run.step("patch"):
        run_patch(run)
        reusable_record = reuse.current_record(run)

    record = _reuse_wheels(run, reusable_record) if reusable_record else _make_wheels(run)
    if record is None:
        _note_stop(run)
        return []
    if not _verify_wheels(run, record):
        outcome.status = "refused"
        return []

    if job.layout.symbols.exists():
        outcome.symbols = job.layout.symbols
    if job.goal.publish:
        with run.step("publish"):
            run_publish(run, record)
    if job.goal.install:
        # Other builds need not wait for this step's imports.
        from rockwheel.build.steps.install import run_install

        with run.step("install"):
            run_install(run, record)
    outcome.status = "reused" if reusable_record else "built"
    return [job.layout.wheels / name for name in record.result]


def _make_wheels(run: JobRun) -> WheelRecord | None:
    """Make the wheels and return their record, or None if --until stops the job before that."""
    until = run.job.goal.until
    with run.step("stage"):
        upkeep.discard_outputs_of_old_tools(run)
        run_stage(run)
        upkeep.discard_stale_outputs(run)
    with upkeep.recording_the_build(run):
        with run.step("configure"):
            meter = Meter(run)
            backend = _start_backend(run)
            if not until:
                load_checks()
            run_configure(run, backend)
            upkeep.note_configured(run)
        if until == "configure":
            return None
        with run.step("compile"):
            run_compile(run, backend, meter)
        if until == "compile":
            return None
        with run.step("pack"):
            wheels = run_pack(run, backend)
    return upkeep.record_wheels(run, wheels)


def _reuse_wheels(run: JobRun, record: WheelRecord) -> WheelRecord:
    """Report an earlier run's wheels as if this run had made them, and return their record."""
    run.skip_steps("stage", "configure", "compile", "pack")
    run.outcome.facts = record.facts
    run.outcome.findings += tuple(record.findings)
    return record


def _verify_wheels(run: JobRun, record: WheelRecord) -> bool:
    """Return whether the wheels pass their checks. Raise an error if a check that --require names has not run."""
    checks, outcome = run.job.checks, run.outcome
    if has_passed(checks, record):
        outcome.wheels = tuple(record.final.reports)
        run.skip_steps("verify")
    else:
        with run.step("verify"):
            run_verify(run, record)
    if not outcome.verified:
        return False
    error = unmet_requirement(checks.require, outcome.wheels)
    if error:
        raise error
    return True


def _start_backend(run: JobRun) -> RunningBackend:
    """Start the build backend, which lives until the job ends."""
    cache, tools = run.job.compiler_cache, run.state.cmake.tools
    cache_variables = cache.identity(tools[HOST], tools[DEVICE]) if cache else {}
    backend = start_backend(run.job.call, run.host, run.user_paths, cache_variables, run.job.goal.keep_going)
    return run.resources.enter_context(backend)


def _note_stop(run: JobRun) -> None:
    """Record that --until has stopped the job, and name the compilation database that it leaves for editors."""
    run.outcome.status = "stopped"
    database = run.job.layout.work / DATABASE
    if database.exists():
        run.outcome.compile_commands = database
