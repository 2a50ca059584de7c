"""Decides whether the wheels of the last run still hold."""

from functools import cache
from pathlib import Path

from rockwheel import data
from rockwheel.build.cmake_folder import Tools, unchanged
from rockwheel.build.job import Job
from rockwheel.build.state import State, WheelRecord
from rockwheel.build.steps.stage import candidates
from rockwheel.formats.packing import PACKER
from rockwheel.system.files import size_and_time
from rockwheel.system.snapshot import fingerprint, signature, snapshot


@cache
def _our_code() -> str:
    return fingerprint([snapshot(Path(__file__).parents[1]), snapshot(data.bundled("cmake"))])


def settings_digest(job: Job) -> str:
    """All that goes into a wheel, less the tree and the outside files that ninja knows of."""
    toolchain = job.toolchain
    staged = [path for each in job.staged for path in candidates(each) if job.work not in path.parents]
    # setuptools leaves no record of the files that it read.
    unrecorded = [] if job.backend.has_install_rules else [toolchain.sdk.root]
    built_against = job.siblings if job.recipe.needs else ()
    return fingerprint(
        [
            Tools.of(toolchain, job.environment.deciding).signatures(),
            [
                (path, size_and_time(path))
                for path in (toolchain.python.executable, *job.downloads, *built_against)
            ],
            [(path, snapshot(path)) for path in filter(None, (*staged, *unrecorded, job.aotriton))],
            [toolchain.sdk.version, toolchain.build_tools, job.environment.deciding, job.config_settings],
            [job.commit, job.recipe.model_dump(), job.staged, _our_code(), PACKER],
        ]
    )


def _intact(folder: Path, record: WheelRecord) -> bool:
    return all(signature(folder / name) == mark for name, mark in record.files.items())


def current_record(folder: Path, state: State, inputs: str) -> WheelRecord | None:
    """Of the wheels that these inputs gave before."""
    record = state.wheels.get(folder.name)
    fits = record and record.inputs == inputs and unchanged(record.outside) and _intact(folder, record)
    return record if fits else None


def previous_wheel(folder: Path, state: State) -> Path | None:
    """The latest verified wheel, whose compressed bytes may serve again: this job's, or else another's."""
    for name, record in sorted(
        state.wheels.items(), key=lambda each: (each[0] != folder.name, -each[1].ended)
    ):
        if record.verified_with and record.packer == PACKER and _intact(folder.with_name(name), record):
            return folder.with_name(name) / next(iter(record.files))
    return None
