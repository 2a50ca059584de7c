"""Prepares the work folder for one job: the recipe's files, the build environment and rockwheel's scripts."""

import hashlib
import inspect
from collections.abc import Sequence
from pathlib import Path

from rockwheel.build.backend import compiler_launcher, embedded_bundle, kernel_passes
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.cmake_arguments import forwarded_variables
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.payload import Staging, candidates
from rockwheel.build.recording.describe import note_tools
from rockwheel.build.work_folder import upkeep
from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.build.work_folder.venv import prepare_build_venv
from rockwheel.config.recipe_schema import StagedFile
from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.findings import Finding
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import machine_of
from rockwheel.pytorch.cmake_probe import write_probe
from rockwheel.pytorch.flash_attention import stage_prebuilt
from rockwheel.system.files import remove, write_if_changed
from rockwheel.toolchain.libuv import provide_libuv

_MACHINE = "x64"


def run_stage(run: JobRun) -> None:
    """Prepare the copy of the tree and the build environment for this job's targets."""
    job, host = run.job, run.host
    _clear_other_targets(job, run.state.cmake)
    if job.project.starts_afresh:
        run.sync.remove_build_output()
    run.sync.repair()
    _stage_tools(job)
    pins = job.goal.rebuild.record.build_requirements if job.goal.rebuild else None
    prepare_build_venv(job.requirements, job.toolchain, job.call, host, pins)
    provide_libuv(host, job.call.environment.whole)
    upkeep.note_inputs(run)
    staged = stage_files(job.payload.files, job.layout.source)
    run.user_paths.write_debug_maps(job.layout.work, run.state.source.inputs)
    run.save_state()
    note_tools(run, staged)


def _clear_other_targets(job: Job, record: CMakeRecord) -> None:
    """Remove the per-target files, unless a job like this one left them.

    Their stamp files go too, or CMake would not make them again.
    """
    payload, layout = job.payload, job.layout
    if record.per_target_owner != payload.owner(layout.source, job.call.environment.cache_key_variables):
        for pattern in payload.recipe.stamps:
            for stamp in list(layout.cmake.glob(pattern)):
                remove(stamp)
        for path in (*payload.recipe.per_target, *record.staged):
            remove(layout.source / path)
    record.staged = payload.staged_paths
    record.per_target_owner = ""  # The files have no owner until this job has finished.


def _stage_tools(job: Job) -> None:
    """Write what the build reads from the work folder, outside the tree."""
    payload, layout = job.payload, job.layout
    stage_prebuilt(payload.aotriton, payload.image_folders, layout.work)
    options = [feature.option for feature in payload.recipe.feature]
    forwarded = forwarded_variables(payload.recipe, job.call.environment.cache_key_variables)
    defines_in_environment = () if job.call.backend.has_install_rules else payload.recipe.cmake_defines
    write_probe(layout.work, [*options, *forwarded], defines_in_environment)
    write_if_changed(layout.launcher, Path(compiler_launcher.__file__).read_bytes())
    for module in (kernel_passes, embedded_bundle):
        copy = layout.work / compiler_launcher.MODULES / f"{module.__name__.replace('.', '/')}.py"
        write_if_changed(copy, Path(inspect.getfile(module)).read_bytes())


def stage_files(stagings: Sequence[Staging], tree: Path) -> dict[str, str]:
    """Put each file whose source exists by now into the tree. Return their SHA-256 digests by their paths."""
    digests = {}
    for staging in stagings:
        content = _read_content(staging)
        if content is not None:
            write_if_changed(tree / staging.file.path, content)
            digests[staging.file.path] = hashlib.sha256(content).hexdigest()
    return digests


def _read_content(staging: Staging) -> bytes | None:
    """Return a staged file's bytes, or None if the build can go on without them for now."""
    if staging.content is not None:
        return staging.content.encode()
    source = _choose_source(staging)
    if source:
        return source.read_bytes()
    file = staging.file
    if file.when == "after-compile" or (file.optional and not staging.sources):
        return None
    raise HostError(
        f"{file.name} was not found at {' or '.join(staging.sources) or 'any known place'}.",
        f"Install what provides it, or name the file with --dll {file.name}=PATH.",
    )


def _choose_source(staging: Staging) -> Path | None:
    """Return the best candidate. A DLL must be for x64, since a redist folder holds several machines' builds."""
    paths = candidates(staging)
    if not paths:
        return None
    file = staging.file
    if not file.name.lower().endswith((".dll", ".pyd")):
        return paths[0]
    faults = []
    for path in paths:
        fault = _fault_of_dll(path, file)
        if fault is None:
            return path
        faults.append(fault)
    raise RefusedError(faults[:1])


def _fault_of_dll(path: Path, file: StagedFile) -> Finding | None:
    """Return why `path` cannot be staged as this DLL, or None if it can."""
    fix = f"Name the {_MACHINE} build with --dll {file.name}=PATH."
    try:
        machine = machine_of(path)
    except FormatError as error:
        return Finding("bad-binary", "error", file.path, file.name, f"{path} is not a DLL: {error}", fix)
    if machine != _MACHINE:
        message = f"{path} is built for {machine}, not {_MACHINE}."
        return Finding("wrong-machine", "error", file.path, file.name, message, fix)
    return None
