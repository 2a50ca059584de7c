"""Remembers each job's last green build, and tells a failed job what has changed since.

The work folder has a small file for each job in `last-green`. That folder holds no secret and no path, so a CI
run can hand it on to the next. Where it has nothing, the reports of published wheels serve.
"""

import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Job
from rockwheel.build.recording.describe import planned_record
from rockwheel.core.errors import RockwheelError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.formats.wheels.record_changes import RecordChange, record_changes
from rockwheel.release.replacement import INDEX_FOLDER
from rockwheel.release.reports import read_report_file
from rockwheel.system.state import load_state, private_folder, save_state

_FOLDER = "last-green"
# These settings follow from the commit or the night, so they differ every time and explain nothing.
_DATES = ("source-date-epoch", "version-suffix")


@dataclass(frozen=True)
class LastGreen:
    """Describes the last build that passed, as seen from one that has failed. The fields are keys of the JSON."""

    commit: str | None
    version: str | None
    changes: tuple[RecordChange, ...]
    """These inputs differ between that build and the failed one."""
    bisect: str | None
    """This command finds the commit to blame. It is None unless the main project's commit has changed."""


@dataclass(frozen=True)
class _GreenBuild:
    """Holds one build that a failure may be compared with."""

    record: BuildRecord
    time: float
    is_own: bool
    """This is true if the work folder remembers it for the very job and checkout that has failed."""


def remember_green(run: JobRun) -> None:
    """Store the record of a job whose wheels have passed their checks."""
    if run.record and not run.job.goal.rebuild:  # A rebuild goes back in time.
        file = _own_file(run.job)
        with suppress(OSError):  # The wheels are published, and a note for later must not fail their build.
            private_folder(file.parent)
            save_state(file, {"time": time.time(), "record": run.record.to_json()})


def compare_with_last_green(run: JobRun, failed_output: str | None) -> LastGreen | None:
    """Return what has changed since the green build that is most like this failed one, or None if none is known."""
    try:
        failed = run.record or planned_record(run.job, run.host)
        known = (*_remembered_builds(run.job), *_published_builds(run.job, failed))
        builds = [build for build in known if build.record.project == failed.project]
    except (RockwheelError, OSError):  # The job's own error says more.
        return None
    if not builds:
        return None

    def likeness(build: _GreenBuild) -> tuple[bool, bool, bool, float]:
        settings = build.record.settings
        same_targets, same_python = (
            settings.targets == failed.settings.targets,
            settings.python == failed.settings.python,
        )
        return build.is_own, same_targets, same_python, build.time

    green = max(builds, key=likeness).record
    changes = [
        change
        for change in record_changes(green, failed)
        if not (change.kind == "setting" and change.name in _DATES)
    ]
    command = _bisect_command(run.job, green, failed, failed_output)
    return LastGreen(green.source.commit, green.version, tuple(changes), command)


def _own_file(job: Job) -> Path:
    work = job.layout.work
    return work.parent / _FOLDER / f"{work.name}-{job.layout.configuration}.json"


def _remembered_builds(job: Job) -> Iterator[_GreenBuild]:
    """Yield the last green build of each job that has used this work folder."""
    own_file = _own_file(job)
    for file in own_file.parent.glob("*.json"):
        stored = load_state(file)
        with suppress(FormatError, TypeError, ValueError):
            record = BuildRecord.from_json(stored.get("record"))
            yield _GreenBuild(record, float(stored.get("time", 0)), is_own=file == own_file)


def _published_builds(job: Job, failed: BuildRecord) -> Iterator[_GreenBuild]:
    """Yield the builds of the job's project whose reports lie in the output folder or in its index."""
    pattern = f"{job.project.recipe.name.replace('-', '_')}-*.report.json"
    for file in (*job.output.glob(pattern), *job.output.glob(f"{INDEX_FOLDER}/**/{pattern}")):
        report = read_report_file(file)
        if report and report.document.get("build"):
            with suppress(FormatError):
                facts = report.document["build"]
                record = BuildRecord.from_json(facts.get("record") or _as_record(facts, failed))
                # A copied file has lost its time, so the commit's date orders these.
                yield _GreenBuild(record, record.settings.source_date_epoch, is_own=False)


def _as_record(facts: Mapping[str, Any], failed: BuildRecord) -> dict[str, Any]:
    """Return the JSON of a record for a report that has none. What it does not tell counts as unchanged."""
    record = failed.to_json()
    record["version"], record["sdk"] = None, failed.sdk and facts.get("sdk_version")
    record["source"]["commit"] = facts.get("source_commit")
    record["settings"] |= {key: facts.get(key) for key in ("targets", "python", "source_date_epoch")}
    return record


def _bisect_command(
    job: Job, green: BuildRecord, failed: BuildRecord, failed_output: str | None
) -> str | None:
    """Return the command that searches the commits between the two builds, but for the flags that name folders."""
    good, bad = green.source.commit, failed.source.commit
    if not (job.project.recipe.main and good and bad and good != bad):
        return None
    words = ["rockwheel", "bisect", "--good", good, "--bad", bad]
    words += ["--arch", job.arch.label, "--python", failed.settings.python]
    if failed_output and failed_output.endswith(".obj"):
        words += ["--cmake-target", failed_output]
    return subprocess.list2cmdline(words)
