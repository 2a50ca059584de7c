"""Decides whether the wheels of an earlier run are still what a build would give."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from rockwheel import data
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.payload import candidates
from rockwheel.build.work_folder.hidden_inputs import list_names
from rockwheel.build.work_folder.state import State, WheelRecord
from rockwheel.build.work_folder.tools import Tools
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.system.files import size_and_time
from rockwheel.system.snapshot import changed_since, content_digest, fingerprint, signature, snapshot

JUDGED_BEFORE_THE_COMPILE = ("feature-dropped", "unoptimised-kernels")
"""The configure step stops a build for these findings, unless they are allowed."""


def current_record(run: JobRun) -> WheelRecord | None:
    """Return the last build's record if its inputs are unchanged and its wheels are intact.

    The run then gets the whole build record of those wheels.
    """
    job, state = run.job, run.state
    record = state.jobs.get(job.layout.wheels.name)
    if job.goal.until or record is None:
        return None
    if record.inputs != inputs_digest(run) or _outside_has_changed(record):
        return None
    # Checking again reads CMake's install manifest, which another job's build may have replaced.
    must_check_again = record.static.inputs != job.checks.static_inputs()
    if must_check_again and record.ended != state.cmake.ended:
        return None
    for name, wheel in record.wheels.items():
        if content_digest(job.layout.wheels / name) != wheel.digest:
            return None
    run.record = BuildRecord.parse(record.build_record)
    return record


def inputs_digest(run: JobRun) -> str:
    """Return a digest of all that goes into a wheel, apart from the outside files that only a build reveals."""
    job, state = run.job, run.state
    project, toolchain = job.project, job.toolchain
    variables = job.call.environment.cache_key_variables
    large_files = [toolchain.python.executable, *project.downloads.values(), *job.requirements.wheels]
    return fingerprint(
        {
            "tree": [state.source.digest(), project.commit],
            "recipe": [project.recipe.model_dump(), job.payload.files],
            "settings": [variables, job.call.config_settings, job.wheel.packer, job.wheel.split],
            "extension": job.wheel.extension,
            "allowed before the compile": [
                rule for rule in job.checks.allow if rule.code in JUDGED_BEFORE_THE_COMPILE
            ],
            "tools": [Tools.of(toolchain, variables, job.layout.cmake).signatures(), toolchain.build_tools],
            "sdk": [toolchain.sdk.version, toolchain.sdk.device_targets],
            "large files": [(file, size_and_time(file)) for file in large_files],
            "outside": [(path, snapshot(path)) for path in _known_outside_inputs(job)],
            "build record": [run.record, job.goal.rebuild],
            "rockwheel": _rockwheel_digest(),
        }
    )


def describe_shipped(sources: Iterable[str], build_started: int) -> dict[str, str]:
    """Return a digest of each outside file or folder that a wheel took files from.

    One that changed during the build gets an empty digest, since the wheel may hold either of its states.
    """
    digests = {}
    for source in sources:
        files = [Path(source, name) for name in snapshot(Path(source))]
        is_uncertain = any(changed_since(file, build_started) for file in files)
        digests[source] = "" if is_uncertain else _shipped_digest(Path(source))
    return digests


def previous_wheel(folder: Path, packer: str, state: State) -> tuple[Path, str] | None:
    """Return the path and digest of an earlier wheel whose compressed bytes may serve again.

    That is the wheel in this job's `folder`, or else the latest that another job packed in the same way.
    """
    records = {name: record for name, record in state.jobs.items() if record.packer == packer}
    if folder.name in records:
        job_name = folder.name
    elif records:
        job_name = max(records, key=lambda name: records[name].ended)
    else:
        return None
    file_name, wheel = next(iter(records[job_name].wheels.items()))
    return folder.with_name(job_name) / file_name, wheel.digest


def _outside_has_changed(record: WheelRecord) -> bool:
    """Return whether anything outside the work folder that the wheel's build read or shipped has changed."""
    return (
        any(signature(file) != record.outside[file] for file in record.outside)
        or any(list_names(folder) != record.listings[folder] for folder in record.listings)
        or any(_shipped_digest(Path(source)) != record.shipped[source] for source in record.shipped)
    )


def _shipped_digest(source: Path) -> str:
    """Return a digest of a shipped file or folder.

    It covers the names of a file's neighbours with the same suffix, since a glob would ship a new one too.
    """
    neighbours = []
    if source.suffix:
        neighbours = [name for name in list_names(str(source.parent)) if name.endswith(source.suffix)]
    return fingerprint([snapshot(source), neighbours])


def _known_outside_inputs(job: Job) -> list[Path]:
    """Return the outside files and folders that the plan already knows to go into the wheel."""
    paths = []
    for staging in job.payload.files:
        paths += [file for file in candidates(staging) if job.layout.work not in file.parents]
    if job.payload.aotriton:
        paths.append(job.payload.aotriton)
    if not job.project.backend.has_install_rules:
        # Unless it runs ninja, setuptools leaves no record of the files that it read.
        paths.append(job.toolchain.sdk.root)
    return paths


@cache
def _rockwheel_digest() -> str:
    """Return a digest of rockwheel's own code and CMake files, since another version may pack another wheel."""
    return fingerprint([snapshot(Path(__file__).parents[2]), snapshot(data.bundled("cmake"))])
