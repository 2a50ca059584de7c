"""Decides whether the wheels of an earlier run still hold."""

from functools import cache
from pathlib import Path

from rockwheel import data
from rockwheel.build.cmake_folder import Tools, unchanged
from rockwheel.build.job import Job
from rockwheel.build.state import State, WheelRecord
from rockwheel.build.steps.stage import candidates
from rockwheel.build.steps.verify import static_inputs
from rockwheel.formats.packing import PACKER
from rockwheel.system.files import size_and_time
from rockwheel.system.snapshot import content_digest, fingerprint, snapshot


@cache
def _our_code() -> str:
    return fingerprint([snapshot(Path(__file__).parents[1]), snapshot(data.bundled("cmake"))])


def inputs_digest(job: Job, state: State) -> str:
    """All that goes into a wheel, less the outside files that ninja knows of."""
    toolchain, sdk = job.toolchain, job.toolchain.sdk
    staged = [path for each in job.staged for path in candidates(each) if job.work not in path.parents]
    # Unless it runs ninja, setuptools leaves no record of the files that it read.
    unrecorded = [] if job.backend.has_install_rules else [sdk.root]
    large = [toolchain.python.executable, *job.downloads, *(job.siblings if job.recipe.needs else ())]
    return fingerprint(
        [
            state.source.digest(),
            Tools.of(toolchain, job.environment.deciding).signatures(),
            [(path, size_and_time(path)) for path in large],
            [(path, snapshot(path)) for path in filter(None, (*staged, *unrecorded, job.aotriton))],
            [sdk.version, sdk.device_targets, toolchain.build_tools, job.environment.deciding],
            [job.commit, job.config_settings, job.recipe.model_dump(), job.staged, job.goal.split],
            [each for each in job.allow if each.code == "feature-dropped"],
            [_our_code(), job.packer],
        ]
    )


def current_record(job: Job, state: State) -> WheelRecord | None:
    """Of the wheels that these inputs gave before, if they are undamaged."""
    record = state.jobs.get(job.folder.name)
    if not (record and record.inputs == inputs_digest(job, state) and unchanged(record.outside)):
        return None
    # Checking again reads the install manifest, which must still be this wheel's.
    if record.static.inputs != static_inputs(job) and record.ended != state.cmake.ended:
        return None
    intact = all(content_digest(job.folder / name) == each.digest for name, each in record.wheels.items())
    return record if intact else None


def previous_wheel(job: Job, state: State) -> tuple[Path, str] | None:
    """A wheel whose compressed bytes may serve again, with its digest: this job's, or else the latest."""
    records = sorted(state.jobs.items(), key=lambda each: (each[0] != job.folder.name, -each[1].ended))
    for folder, record in records:
        if record.packer == job.packer == PACKER:
            name, wheel = next(iter(record.wheels.items()))
            return job.folder.with_name(folder) / name, wheel.digest
    return None
