"""Gives the import check the values of a job."""

from pathlib import Path

from rockwheel.build.job import Job
from rockwheel.core.findings import Finding, Skipped
from rockwheel.release import import_check
from rockwheel.system.host import Host

CHECK = import_check.CHECK


def check_import(job: Job, host: Host, wheel: Path) -> list[Finding | Skipped]:
    if not job.import_check:
        return [Skipped(CHECK, "turned off by --no-import-check")]
    return import_check.check_import(
        host,
        wheel,
        job.recipe,
        python=job.toolchain.python,
        folder=job.work / "clean",
        log=job.log,
        index=job.index,
        targets=job.arch.targets,
        siblings=job.siblings,
        sdk=job.toolchain.sdk,
    )
