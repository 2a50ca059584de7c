"""Keeps the work folder and its record in step with each other, before, during and after a build."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from rockwheel.build.backend.session import ninja_folders
from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder import reuse
from rockwheel.build.work_folder.flag_paths import absolute_path
from rockwheel.build.work_folder.hidden_inputs import HiddenInputs
from rockwheel.build.work_folder.state import FILE, PackedWheel, State, WheelRecord
from rockwheel.build.work_folder.tools import Tools, discard_for_changed_tools
from rockwheel.core.errors import ToolError
from rockwheel.core.globs import matcher
from rockwheel.formats.cmake.skbuild_internals import BUILD_INFO_FILE
from rockwheel.system.files import remove
from rockwheel.system.snapshot import fingerprint

_configures_cmake = matcher(["*CMakeLists.txt", "*.cmake", "pyproject.toml"]).match


def open_work_folder(run: JobRun) -> None:
    """Lock the work folder and load its record. Without a record, nothing in the folder is trusted."""
    layout = run.job.layout
    run.resources.enter_context(run.host.lock(layout.work / "lock", f"the work folder {layout.work}"))
    state = None if run.clean else State.load(layout.work)
    if state:
        run.state = state
    else:
        if layout.source.exists() and not run.clean:
            run.host.progress.warn(
                f"{layout.work / FILE} is missing or damaged, or another version of rockwheel wrote it, "
                "so everything is compiled again."
            )
        for path in (layout.work / FILE, layout.source, layout.wheels.parent):
            remove(path)
        run.ninja_folder.clear()
    layout.wheels.mkdir(parents=True, exist_ok=True)


def discard_outputs_of_old_tools(run: JobRun) -> None:
    """Remove what another compiler or linker has made."""
    job = run.job
    tools = Tools.of(job.toolchain, job.call.environment.cache_key_variables, job.layout.cmake)
    discard_for_changed_tools(run.ninja_folder, run.state.cmake, tools, run.host.progress.warn)
    job.layout.cmake.mkdir(parents=True, exist_ok=True)


def discard_stale_outputs(run: JobRun) -> None:
    """Remove what ninja or CMake would wrongly take to be up to date. This needs the build environment's ninja."""
    layout, record = run.job.layout, run.state.cmake
    hidden_inputs = _hidden_inputs(run)
    new_in_copy = [f"{layout.source.as_posix()}/{name}" for name in run.state.source.added]
    try:
        changed_files = hidden_inputs.discard_stale_outputs(new_in_copy)
    except ToolError as error:  # A kill can leave a build.ninja that ninja cannot read.
        run.host.progress.warn(f"{error.message}\nSo everything is compiled again.")
        hidden_inputs.folder.clear()
        record.forget_outputs()
        changed_files = set()
    run.state.source.added = []

    # CMake's cache keeps a variable that is no longer set, an option's old default, and what its probes found.
    if (
        record.configuration != _configuration_digest(run)
        or any(map(_configures_cmake, changed_files))
        or hidden_inputs.changed_flag_files()
    ):
        remove(layout.cmake / "CMakeCache.txt")
    record.configuration = ""
    # With this file, scikit-build-core deletes all objects whenever it finds itself in another folder.
    remove(layout.cmake / BUILD_INFO_FILE)


def note_inputs(run: JobRun) -> None:
    """Take the digest of the wheel's inputs. A file that changes after this call makes the wheel out of date."""
    run.inputs = reuse.inputs_digest(run)


def note_configured(run: JobRun) -> None:
    """Record that CMake's cache is complete, and take account of the files that CMake has written."""
    run.state.cmake.configuration = _configuration_digest(run)
    run.sync.accept_build_output()
    _hidden_inputs(run).discard_for_flag_files()
    run.save_state()


@contextmanager
def recording_the_build(run: JobRun) -> Iterator[None]:
    """Record which files the block's build read and rewrote, even if it fails or is interrupted."""
    run.state.cmake.started = time.time_ns()
    run.save_state()
    try:
        yield
    except BaseException:
        with suppress(ToolError):  # The build's own error says more, and the next run catches up.
            _note_files_read(run)
        raise
    _note_files_read(run)


def files_read(run: JobRun) -> set[str]:
    """Return the absolute path of each file that the build has read. The backend must have installed."""
    _note_files_read(run)
    cmake = run.state.cmake
    return {*cmake.headers, *cmake.flag_files, *run.ninja_folder.declared_inputs()}


def record_wheels(run: JobRun, wheels: dict[str, PackedWheel]) -> WheelRecord:
    """Remember what the packed wheels were made from, so that a later run can reuse them."""
    job, cmake, facts = run.job, run.state.cmake, run.outcome.facts
    cmake.per_target_owner = job.payload.owner(job.layout.source, job.call.environment.cache_key_variables)
    assert run.record
    record = WheelRecord(
        inputs=run.inputs,
        outside=dict(cmake.outside),
        listings=dict(cmake.listings),
        shipped=reuse.describe_shipped(run.packed_sources, cmake.started),
        wheels=wheels,
        packer=job.wheel.packer,
        ended=cmake.ended,
        facts=facts,
        staged=run.staged,
        findings=run.allowed_findings,
        build_record=run.record.to_bytes(),
    )
    run.state.jobs[job.layout.wheels.name] = record
    return record


def _note_files_read(run: JobRun) -> None:
    """Record the outside files that the build has read, and the files of the copy that it has rewritten."""
    if run.has_noted_files_read:
        return
    layout, variables = run.job.layout, run.job.call.environment.whole
    system_folders = [*variables.get("INCLUDE", "").split(";"), *variables.get("CPATH", "").split(os.pathsep)]
    run.sync.accept_build_output()
    try:
        _hidden_inputs(run).note_files_read(
            [replace(run.ninja_folder, path=folder) for folder in ninja_folders(layout)],
            [absolute_path(layout.cmake, folder) for folder in system_folders if folder],
        )
        run.has_noted_files_read = True
    finally:
        run.save_state()


def _configuration_digest(run: JobRun) -> str:
    """Return a digest of all that CMake's cache is filled from."""
    call, python = run.job.call, run.job.toolchain.python.executable
    cmake_files = run.state.source.digest(_configures_cmake)
    return fingerprint([call.environment.cache_key_variables, call.config_settings, python, cmake_files])


def _hidden_inputs(run: JobRun) -> HiddenInputs:
    return HiddenInputs(run.ninja_folder, run.job.layout.work, run.state.cmake, run.host.progress.warn)
