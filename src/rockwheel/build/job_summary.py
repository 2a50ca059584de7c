"""Sums up each job of a build for the console and for `--json`. These summaries are never published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rockwheel.build.backend.build_log import CompileError
from rockwheel.build.backend.diagnosis import BuildFailedError
from rockwheel.build.facts import BuildFacts, Installed
from rockwheel.build.job_run import JobRun, JobStatus
from rockwheel.build.nightly.last_green import LastGreen, compare_with_last_green
from rockwheel.core.errors import RockwheelError
from rockwheel.core.report import as_json
from rockwheel.core.secrets import mask_environment

# The JSON has these keys only where they apply.
_OPTIONAL_KEYS = ("reason", "installed", "symbols", "compile_commands")


@dataclass(frozen=True)
class JobSummary:
    """Says how one job ended, or why it never ran. The field names are the keys of the JSON."""

    project: str
    arch: str
    python: str
    status: JobStatus | Literal["skipped"]
    reason: str | None = None
    """A job that never ran gives the reason here."""
    error: RockwheelError | None = None
    seconds: float = 0
    wheel: str | None = None
    log: Path | None = None
    passed_variables: Mapping[str, str] = field(default_factory=dict)
    dropped_variables: Sequence[str] = ()
    facts: BuildFacts = field(default_factory=BuildFacts)
    installed: Installed | None = None
    symbols: Path | None = None
    compile_commands: Path | None = None
    commit: str | None = None
    last_green: LastGreen | None = None
    """A job that has failed or was refused has this, if an earlier build is on record."""
    compile_errors: tuple[CompileError, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the job's row in the report, in which the facts' keys stand beside the others."""
        row = {name: as_json(value) for name, value in vars(self).items()}
        row.update(row.pop("facts"))
        return {key: value for key, value in row.items() if value is not None or key not in _OPTIONAL_KEYS}


def summarize(run: JobRun) -> JobSummary:
    """Return the summary of a job that has run."""
    job, outcome = run.job, run.outcome
    compile_errors = outcome.error.compile_errors if isinstance(outcome.error, BuildFailedError) else ()
    last_green = None
    if outcome.status in ("failed", "refused"):
        last_green = compare_with_last_green(run, compile_errors[0].outputs[0] if compile_errors else None)
    return JobSummary(
        project=job.project.recipe.name,
        arch=job.arch.label,
        python=job.toolchain.python.version,
        status=outcome.status,
        error=outcome.error,
        seconds=round(sum(step.seconds for step in outcome.steps), 2),
        wheel=outcome.wheels[0].path if outcome.wheels else None,
        log=job.layout.log if job.layout.log.exists() else None,
        passed_variables=mask_environment(job.call.environment.passed),
        dropped_variables=job.call.environment.dropped,
        facts=outcome.facts,
        installed=outcome.installed,
        symbols=outcome.symbols,
        compile_commands=outcome.compile_commands,
        commit=job.project.commit,
        last_green=last_green,
        compile_errors=compile_errors,
    )
