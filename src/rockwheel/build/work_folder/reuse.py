"""Decides whether the wheels of an earlier run still hold."""

from functools import cache
from pathlib import Path

from rockwheel import data
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.payload import candidates
from rockwheel.build.work_folder.cmake_folder import Tools, is_configuration
from rockwheel.build.work_folder.state import State, WheelRecord
from rockwheel.formats.wheels.packing import PACKER
from rockwheel.system.files import size_and_time
from rockwheel.system.snapshot import content_digest, fingerprint, signature, snapshot


@cache
def _our_code() -> str:
    return fingerprint([snapshot(Path(__file__).parents[2]), snapshot(data.bundled("cmake"))])


def configuration_digest(job: Job, state: State) -> str:
    """Of what CMake's cache was, or would be, filled from."""
    python, files = job.toolchain.python.executable, state.source.digest(is_configuration)
    return fingerprint([job.call.environment.deciding, job.call.config_settings, python, files])


def inputs_digest(job: Job, state: State) -> str:
    """All that goes into a wheel, less the outside files that ninja knows of."""
    project, payload, toolchain, sdk = job.project, job.payload, job.toolchain, job.toolchain.sdk
    staged = [it for each in payload.files for it in candidates(each) if job.layout.work not in it.parents]
    # Unless it runs ninja, setuptools leaves no record of the files that it read.
    unrecorded = [] if project.backend.has_install_rules else [sdk.root]
    large = [toolchain.python.executable, *project.downloads.values(), *job.requirements.wheels]
    return fingerprint(
        [
            state.source.digest(),
            Tools.of(toolchain, job.call.environment.deciding).signatures(),
            [(path, size_and_time(path)) for path in large],
            [(path, snapshot(path)) for path in filter(None, (*staged, *unrecorded, payload.aotriton))],
            [sdk.version, sdk.device_targets, toolchain.build_tools, job.call.environment.deciding],
            [project.commit, job.call.config_settings, project.recipe.model_dump(), payload.files],
            [each for each in job.checks.allow if each.code == "feature-dropped"],
            [_our_code(), job.wheel.packer, job.wheel.split],
        ]
    )


def current_record(job: Job, state: State) -> WheelRecord | None:
    """Of the wheels that these inputs gave before, if they are undamaged."""
    folder = job.layout.wheels
    record = state.jobs.get(folder.name)
    if job.goal.until or not (record and record.inputs == inputs_digest(job, state)):
        return None
    if any(signature(path) != mark for path, mark in record.outside.items()):
        return None
    # Checking again reads the install manifest, which must still be this wheel's.
    if record.static.inputs != job.checks.static_inputs() and record.ended != state.cmake.ended:
        return None
    intact = all(content_digest(folder / name) == each.digest for name, each in record.wheels.items())
    return record if intact else None


def previous_wheel(folder: Path, packer: str, state: State) -> tuple[Path, str] | None:
    """A wheel whose bytes may serve again, with its digest: this folder's, or else the latest compressed one."""
    for name, record in sorted(state.jobs.items(), key=lambda each: (each[0] != folder.name, -each[1].ended)):
        if record.packer == packer and (packer == PACKER or name == folder.name):
            file, wheel = next(iter(record.wheels.items()))
            return folder.with_name(name) / file, wheel.digest
    return None
