"""One job, step by step."""

import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

from rockwheel.build import reuse
from rockwheel.build.backend import ninja_folders, start_backend
from rockwheel.build.cmake_folder import note_files_read
from rockwheel.build.install_tree import kept_install_tree
from rockwheel.build.outcome import Outcome
from rockwheel.build.state import State, WheelRecord
from rockwheel.build.steps import verify
from rockwheel.build.steps.compile import Meter, compile_targets
from rockwheel.build.steps.configure import configure
from rockwheel.build.steps.pack import pack
from rockwheel.build.steps.patch import patch
from rockwheel.build.steps.preflight import open_state, preflight
from rockwheel.build.steps.publish import publish
from rockwheel.build.steps.stage import configuration, per_target_owner, stage, stage_files
from rockwheel.build.user_paths import UserPaths
from rockwheel.core.errors import RefusedError, RockwheelError
from rockwheel.core.required_checks import unmet_requirement
from rockwheel.source.sync import Sync
from rockwheel.source.sync_git import has_uncommitted_changes
from rockwheel.system.faults import blame_full_disk, explain_os_error
from rockwheel.system.host import Host


def run_job(outcome: Outcome, host: Host, *, clean: bool) -> list[Path]:
    """Fills in the outcome. Returns the verified wheels as they lie in the work folder."""
    try:
        with ExitStack() as held:
            return _run(outcome, host, held, clean)
    except RefusedError as refusal:
        outcome.status, outcome.findings = "refused", outcome.findings + refusal.findings
    except RockwheelError as error:
        outcome.status, outcome.error = "failed", blame_full_disk(error, outcome.job.work)
    except OSError as error:
        outcome.status, outcome.error = "failed", explain_os_error(error)
    return []


def _run(outcome: Outcome, host: Host, held: ExitStack, clean: bool) -> list[Path]:
    job, goal = outcome.job, outcome.job.goal
    with outcome.step("preflight"):
        preflight(job, host)
        held.enter_context(host.lock(job.work / "lock", f"the work folder {job.work}"))
        state = open_state(job, host.progress, clean=clean)
    with outcome.step("patch"):
        outcome.findings = job.patched.findings
        sync = patch(job, host, state)
        kept = None if goal.until else reuse.current_record(job, state)
    if kept:
        outcome.reused("stage", "configure", "compile", "pack")
    if not (record := kept or _build(outcome, host, held, state, sync)):
        outcome.status = "stopped"
        return []

    outcome.facts, outcome.findings = record.facts, (*job.patched.findings, *record.findings)
    if reports := verify.earlier_reports(job, record):
        outcome.wheels = reports
        outcome.reused("verify")
    else:
        with outcome.step("verify"):
            try:
                outcome.wheels = verify.verify(job, host, record)
            finally:
                state.save(job.work)
    if not outcome.verified:
        outcome.status = "refused"
        return []
    if unmet := unmet_requirement(job.required_checks, outcome.wheels):
        raise unmet

    wheels = [job.folder / name for name in record.result]
    if goal.publish:
        with outcome.step("publish"):
            outcome.wheels = publish(job, host, record, outcome.wheels, outcome.findings)
    if goal.install:
        from rockwheel.build.steps.install import install  # other builds need not wait for its imports

        with outcome.step("install"):
            outcome.facts = {**outcome.facts, "installed": install(wheels, goal.install, host)}
    outcome.status = "reused" if kept else "built"
    return wheels


def _build(outcome: Outcome, host: Host, held: ExitStack, state: State, sync: Sync) -> WheelRecord | None:
    """None where the user asked to stop before there is a wheel."""
    job, goal = outcome.job, outcome.job.goal
    with outcome.step("stage"):
        python = stage(job, sync, state.cmake, host)
        inputs = reuse.inputs_digest(job, state)
        stage_files(job.staged, job.source)
        paths = UserPaths(job.checkout, job.source, state.source.hip_copies)
        paths.write_debug_maps(job.work, state.source.inputs)
        state.save(job.work)
        changes = has_uncommitted_changes(host, job.checkout, job.ours) if job.commit else None
        outcome.facts = {"uncommitted_changes": changes}
    started = time.time_ns()
    try:
        with outcome.step("configure"):
            meter = Meter(job, host, state.cmake.tools)
            backend = held.enter_context(start_backend(job, host, python, paths, meter.environment))
            features, allowed = configure(job, backend)
            outcome.facts["features"] = features
            outcome.findings += tuple(allowed)
            paths.write_database(job.cmake_dir, job.work)
            state.cmake.configuration = configuration(job, state.source)
            sync.accept_build_output()
            state.save(job.work)
        if goal.until == "configure":
            return None
        for finding in job.patched.findings:
            if finding.subject != "lint":  # that one only counts the warnings
                host.progress.warn(f"{finding.file}: {finding.message}")
        with outcome.step("compile"):
            compile_targets(backend, job.cmake_dir, goal.cmake_targets, stop=bool(goal.until))
            outcome.facts |= meter.facts()
            if goal.until:
                return None
            staged = stage_files(job.staged, job.source)
        with outcome.step("pack"):
            # A wheel for others always comes from an install into an empty folder.
            tree = kept_install_tree(job.cmake_dir, job.folder / "tree", backend.scratch)
            with nullcontext() if goal.publish else tree:
                packed = pack(job, host, backend, reuse.previous_wheel(job, state), state.sums)
            backend.release()  # it deletes its copies while we verify
            state.cmake.per_target_owner = per_target_owner(job)
    finally:
        sync.accept_build_output()
        note_files_read(ninja_folders(job), job.work, state.cmake, started)
        state.save(job.work)
    record = state.jobs[job.folder.name] = WheelRecord(
        inputs, state.cmake.outside, packed, job.packer, state.cmake.ended, outcome.facts, staged, allowed
    )
    return record
