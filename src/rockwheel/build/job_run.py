"""Holds what the steps of one job share while it runs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from rockwheel.build.facts import BuildFacts, Installed
from rockwheel.build.planning.job import Job
from rockwheel.build.work_folder.ninja_folder import NinjaFolder
from rockwheel.build.work_folder.state import State
from rockwheel.build.work_folder.user_paths import UserPaths
from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding
from rockwheel.core.report import StepResult, StepStatus, WheelReport
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.pytorch.hip_sync import HipSync
from rockwheel.source.sync_git import inside, private_ignore_rules
from rockwheel.system.host import Host
from rockwheel.system.snapshot import GIT_EXCLUDE_FILE

JobStatus = Literal["built", "reused", "stopped", "refused", "failed"]


@dataclass
class Outcome:
    """Records what a job has done so far. It is complete at every moment, since the job may be cut short."""

    status: JobStatus = "failed"
    steps: list[StepResult] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    wheels: tuple[WheelReport, ...] = ()
    """Each of the job's wheels has a report here, and the main wheel's comes first."""
    error: RockwheelError | None = None
    facts: BuildFacts = field(default_factory=BuildFacts)
    installed: Installed | None = None
    symbols: Path | None = None
    """This folder holds the wheel's debug symbols."""
    compile_commands: Path | None = None
    """A job that stopped before making a wheel names its compilation database here."""

    @property
    def verified(self) -> bool:
        """Return False if the checks have refused a wheel, and True until then."""
        return all(wheel.ok for wheel in self.wheels)


@dataclass
class JobRun:
    """Represents a job in progress. Each step takes one, does its work and records its own part of the state."""

    job: Job
    host: Host
    clean: bool
    """If this is true, the job discards what earlier builds left in the work folder."""
    outcome: Outcome = field(default_factory=Outcome)
    state: State = field(default_factory=State)
    """This record says what the work folder was made from. The preflight step loads it."""
    resources: ExitStack = field(default_factory=ExitStack)
    """This holds the work folder's lock and the backend's process until the job ends."""
    record: BuildRecord | None = None
    """The patch step starts the wheel's build record, and the stage and pack steps add to it."""
    has_noted_files_read: bool = False
    """This is true once the state lists the files that this job's build has read."""
    inputs: str = ""
    """The stage step takes this digest of the wheel's inputs before they are read."""
    staged: dict[str, str] = field(default_factory=dict)
    """This maps the path of each staged file in the tree to its SHA-256."""
    packed_sources: list[str] = field(default_factory=list)
    """The wheel takes files from these absolute paths outside the work folder. Some may be folders, or absent."""
    allowed_findings: list[Finding] = field(default_factory=list)
    """The configure step gave these warnings, which a reused wheel reports again."""

    def save_state(self) -> None:
        """Write the record into the work folder."""
        self.state.save(self.job.layout.work)

    @cached_property
    def sync(self) -> HipSync:
        """Return the sync that keeps the copy of the checkout up to date."""
        job, project = self.job, self.job.project
        excluded = [
            *inside(project.source, job.foreign_folders),
            *_published_into(project.source, job.output),
            *project.recipe.per_target,
            *job.payload.staged_paths,
        ]
        replaced_files = dict(project.patched.files)
        ignore_rules = private_ignore_rules(self.host, project.source, excluded) if project.commit else None
        if ignore_rules:
            replaced_files[GIT_EXCLUDE_FILE] = ignore_rules
        return HipSync(
            self.host,
            checkout=project.source,
            copy=job.layout.source,
            patched=replaced_files,
            executables=project.patched.executables,
            excluded=excluded,
            rule=project.recipe.hipify,
            record=self.state.source,
            save=self.save_state,
        )

    @property
    def ninja_folder(self) -> NinjaFolder:
        """Return the folder in which CMake and ninja run."""
        return NinjaFolder(self.host, self.job.layout.cmake, self.job.call.environment.whole.get("PATH", ""))

    @property
    def user_paths(self) -> UserPaths:
        """Return the map from the copy's paths to the checkout's."""
        return UserPaths(self.job.project.source, self.job.layout.source, self.state.source.hip_copies)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Show, time and record the step that the block carries out."""
        self.host.progress.begin_step(name)
        started = time.monotonic()
        status: StepStatus = "failed"
        try:
            yield
            if self.outcome.verified:
                status = "done"
        finally:
            self._end_step(name, status, time.monotonic() - started)

    def skip_steps(self, *names: str) -> None:
        """Record steps whose results are reused from an earlier run."""
        for name in names:
            self._end_step(name, "reused", 0)

    def _end_step(self, name: str, status: StepStatus, seconds: float) -> None:
        self.outcome.steps.append(StepResult(name, status, round(seconds, 2), self.job.title))
        self.host.progress.end_step(name, status, seconds)


def _published_into(checkout: Path, output: Path) -> list[str]:
    """Return the names of the wheels, reports and symbols that builds have published into the checkout.

    They are no sources. Only a checkout that is itself the output folder has them among its own files: at its
    top, or in the folder of a GPU target.
    """
    folder = output.resolve()
    if checkout.resolve() not in (folder, folder.parent):
        return []
    names = []
    for wheel in (*checkout.glob("*-*-*-*-*.whl"), *checkout.glob("*/*-*-*-*-*.whl")):
        if wheel.with_suffix(".report.json").exists():
            stem = wheel.relative_to(checkout).with_suffix("").as_posix()
            names += [f"{stem}.whl", f"{stem}.report.json", f"{stem}.symbols"]
    return names
