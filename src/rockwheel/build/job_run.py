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
from rockwheel.build.work_folder.state import State
from rockwheel.build.work_folder.user_paths import UserPaths
from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding
from rockwheel.core.report import StepResult, StepStatus, WheelReport
from rockwheel.pytorch.hip_sync import HipSync
from rockwheel.source.sync_git import inside, private_ignore_rules
from rockwheel.system.host import Host
from rockwheel.system.snapshot import GIT_EXCLUDE_FILE

JobStatus = Literal["built", "reused", "stopped", "refused", "failed"]


@dataclass
class Outcome:
    """What a job has done so far. It is complete at every moment, since the job may be cut short."""

    status: JobStatus = "failed"
    steps: list[StepResult] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    wheels: tuple[WheelReport, ...] = ()
    """The reports of the job's wheels, with the main wheel's first."""
    error: RockwheelError | None = None
    facts: BuildFacts = field(default_factory=BuildFacts)
    installed: Installed | None = None
    symbols: Path | None = None
    """The folder with the wheel's debug symbols."""
    compile_commands: Path | None = None
    """The compilation database, if the job stopped before making a wheel."""

    @property
    def verified(self) -> bool:
        return all(wheel.ok for wheel in self.wheels)


@dataclass
class JobRun:
    """A job in progress. Each step takes one, does its work and records its own part of the state."""

    job: Job
    host: Host
    clean: bool
    """Whether to discard what earlier builds left in the work folder."""
    outcome: Outcome = field(default_factory=Outcome)
    state: State = field(default_factory=State)
    """What the work folder was made from. The preflight step loads it."""
    resources: ExitStack = field(default_factory=ExitStack)
    """Holds the work folder's lock and the backend's process until the job ends."""
    inputs: str = ""
    """The digest of the wheel's inputs, which the stage step takes before it reads them."""
    staged: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each staged file, by its path in the tree."""
    packed_sources: list[str] = field(default_factory=list)
    """The absolute paths of the files that the backend chose for the wheel."""
    allowed_findings: list[Finding] = field(default_factory=list)
    """The warnings of the configure step, which a reused wheel reports again."""

    def save_state(self) -> None:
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
    def user_paths(self) -> UserPaths:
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
