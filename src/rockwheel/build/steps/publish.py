"""Puts the verified wheels into the output folder, each with its report, and their debug symbols beside them."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rockwheel.build.job import Job
from rockwheel.build.state import WheelRecord
from rockwheel.core.findings import Finding
from rockwheel.core.report import Report, WheelReport
from rockwheel.core.secrets import publishable
from rockwheel.release.output import Verified, outranked, publish_wheels
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host


def publish(
    job: Job, host: Host, record: WheelRecord, reports: Sequence[WheelReport], findings: tuple[Finding, ...]
) -> tuple[WheelReport, ...]:
    """Returns the reports, with the published paths."""
    details = {"build": _build_facts(job) | record.facts}
    verified, published = [], []
    for name, checked in zip(record.result, reports, strict=True):
        wheel = job.folder / name
        report = replace(
            checked, path=wheel.name, findings=(*checked.findings, *outranked(wheel, job.output))
        )
        stored = Report(patches=job.patched.results, findings=findings, wheels=(report,), details=details)
        verified.append(Verified(wheel, record.wheels[name].sha256, stored.to_json()))
        published.append(replace(report, path=str(job.output / wheel.name)))
    main, *_ = publish_wheels(host, verified, job.output)
    _copy_symbols(job.symbols, main.with_suffix(".symbols"))
    return tuple(published)


def _build_facts(job: Job) -> dict[str, Any]:
    return {
        "project": job.recipe.name,
        "source_commit": job.commit,
        "targets": job.arch.targets,
        "python": job.toolchain.python.version,
        "backend": job.backend.name,
        "sdk_version": job.toolchain.sdk.version,
        "source_date_epoch": job.epoch,
        "environment": publishable(job.environment.deciding, ours=job.environment.safe),
    }


def _copy_symbols(ours: Path, theirs: Path) -> None:
    def files(folder: Path) -> dict[str, object]:
        return {path.name: size_and_time(path) for path in folder.glob("*.pdb")}

    if files(ours) != files(theirs):
        remove(theirs)
        if files(ours):
            shutil.copytree(ours, theirs)
