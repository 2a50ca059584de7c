"""Keeps the work folder and its record in step with each other, before, during and after a build."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rockwheel.build.backend.session import ninja_folders
from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder import cmake_folder, reuse
from rockwheel.build.work_folder.state import FILE, PackedWheel, State, WheelRecord
from rockwheel.source.sync_git import has_uncommitted_changes
from rockwheel.system.files import remove


def open_work_folder(run: JobRun) -> None:
    """Lock the work folder and load its record. Without a record, nothing in the folder can be trusted."""
    layout = run.job.layout
    run.resources.enter_context(run.host.lock(layout.work / "lock", f"the work folder {layout.work}"))
    state = None if run.clean else State.load(layout.work)
    if state:
        run.state = state
    else:
        if layout.source.exists() and not run.clean:
            run.host.progress.warn(
                f"{layout.work / FILE} is missing or damaged, so everything is compiled again."
            )
        for path in (layout.work / FILE, layout.source, layout.wheels.parent):
            remove(path)
        cmake_folder.clear(layout.cmake)
    layout.wheels.mkdir(parents=True, exist_ok=True)


def discard_outdated(run: JobRun) -> None:
    """Remove the outputs that ninja or CMake would wrongly take to be up to date."""
    job = run.job
    tools = cmake_folder.Tools.of(job.toolchain, job.call.environment.deciding)
    configuration = reuse.configuration_digest(job, run.state)
    cmake_folder.discard_outdated(
        job.layout.cmake, run.state.cmake, tools, configuration, run.host.progress.warn
    )


def note_inputs(run: JobRun) -> None:
    """Take the digest of the wheel's inputs. A file that changes after this call makes the wheel out of date."""
    job, project = run.job, run.job.project
    run.inputs = reuse.inputs_digest(job, run.state)
    if project.commit:
        run.outcome.facts.uncommitted_changes = has_uncommitted_changes(
            run.host, project.source, job.foreign_folders
        )


def note_configured(run: JobRun) -> None:
    """Record that CMake's cache is complete, and accept what CMake wrote into the copy."""
    run.state.cmake.configuration = reuse.configuration_digest(run.job, run.state)
    run.sync.accept_build_output()
    run.save_state()


@contextmanager
def recording_the_build(run: JobRun) -> Iterator[None]:
    """Record which files the block's build read and rewrote, even if it fails or is interrupted."""
    layout = run.job.layout
    started = time.time_ns()
    try:
        yield
    finally:
        run.sync.accept_build_output()
        cmake_folder.note_files_read(ninja_folders(layout), layout.work, run.state.cmake, started)
        run.save_state()


def record_wheels(run: JobRun, wheels: dict[str, PackedWheel]) -> WheelRecord:
    """Remember what the packed wheels were made from, so that a later run can reuse them."""
    job, cmake = run.job, run.state.cmake
    cmake.per_target_owner = job.payload.owner(job.layout.source, job.call.environment.deciding)
    record = WheelRecord(
        inputs=run.inputs,
        outside=cmake.outside,
        wheels=wheels,
        packer=job.wheel.packer,
        ended=cmake.ended,
        facts=run.outcome.facts,
        staged=run.staged,
        findings=run.allowed_findings,
    )
    run.state.jobs[job.layout.wheels.name] = record
    return record
