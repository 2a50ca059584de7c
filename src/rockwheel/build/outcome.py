"""What a job has done so far. It is complete at every moment, since the job may be cut short."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rockwheel.build.planning.job import Job
from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding
from rockwheel.core.progress import Progress
from rockwheel.core.report import StepResult, StepStatus, WheelReport


@dataclass
class Outcome:
    job: Job
    progress: Progress
    status: str = "failed"
    """Else `refused`, `stopped` by --until, `built` or `reused`."""
    steps: list[StepResult] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    wheels: tuple[WheelReport, ...] = ()
    """The main wheel first."""
    error: RockwheelError | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """Of the build that made the wheels, for the report."""

    @property
    def verified(self) -> bool:
        return all(wheel.ok for wheel in self.wheels)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.progress.begin_step(name)
        started = time.monotonic()
        status: StepStatus = "failed"
        try:
            yield
            status = "done" if self.verified else "failed"
        finally:
            self._end(name, status, time.monotonic() - started)

    def reused(self, *names: str) -> None:
        for name in names:
            self._end(name, "reused", 0)

    def _end(self, name: str, status: StepStatus, seconds: float) -> None:
        self.steps.append(StepResult(name, status, round(seconds, 2), self.job.title))
        self.progress.end_step(name, status, seconds)
