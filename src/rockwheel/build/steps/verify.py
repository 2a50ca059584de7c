"""Runs the static checks, then the import check, and remembers what passed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rockwheel import data
from rockwheel.build.job import Job
from rockwheel.build.state import Checked, WheelRecord
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.release.import_check import CHECK, check_import
from rockwheel.system.files import size_and_time
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.verification.allowances import waive

TURNED_OFF = Skipped(CHECK, "turned off by --no-import-check")


def static_inputs(job: Job) -> str:
    """What the static checks depend on, besides the wheels."""
    siblings = [(wheel.name, size_and_time(wheel)) for wheel in job.siblings]
    return fingerprint([siblings, job.allow, [snapshot(each) for each in job.toolchain.sdk.runtime_packages]])


def _import_inputs(job: Job) -> str | None:
    """None for a user's smoke test: nobody knows what it reads, so it runs every time."""
    if not (job.import_check and job.toolchain.launcher):
        return fingerprint([job.import_check])
    ours = data.bundled("recipes").resolve()
    if not all(smoke.script.resolve().is_relative_to(ours) for smoke in job.recipe.smoke):
        return None
    return fingerprint([snapshot(ours), job.index, job.goal.require])


def earlier_reports(job: Job, record: WheelRecord) -> tuple[WheelReport, ...]:
    """Empty unless checking again could tell nothing new."""
    current = record.static.inputs == static_inputs(job) and record.final.inputs == _import_inputs(job)
    return tuple(record.final.reports) if current else ()


def verify(job: Job, host: Host, record: WheelRecord) -> tuple[WheelReport, ...]:
    record.final = Checked()
    if record.static.inputs != (inputs := static_inputs(job)):
        reports = _check_statically(job, record)
        if not all(report.ok for report in reports):
            return _with_results(reports, [Skipped(CHECK, "the wheel was already refused")])
        record.static = Checked(inputs, reports)

    wheel, *devices = (job.folder / name for name in record.result)
    before = _import_inputs(job)
    results: Sequence[Finding | Skipped] = [TURNED_OFF]
    if job.import_check:
        results = check_import(
            host,
            wheel,
            job.recipe,
            python=job.toolchain.python,
            folder=job.work / "clean",
            log=job.log,
            index=job.index,
            targets=job.arch.targets,
            siblings=(*devices, *job.siblings),
            sdk=job.toolchain.sdk,
            features=record.facts["features"],
        )
    waived = [waive(each, job.allow) if isinstance(each, Finding) else each for each in results]
    final = _with_results(record.static.reports, waived)
    # A required check that could not run may be able to next time.
    if before and final[0].ok and not any(each.check in job.goal.require for each in final[0].skipped):
        record.final = Checked(before, list(final))
    return final


def _with_results(
    reports: Sequence[WheelReport], results: Sequence[Finding | Skipped]
) -> tuple[WheelReport, ...]:
    main, *others = reports
    findings = (*main.findings, *(each for each in results if isinstance(each, Finding)))
    skipped = (*main.skipped, *(each for each in results if isinstance(each, Skipped)))
    return (replace(main, findings=findings, skipped=skipped), *others)


def _check_statically(job: Job, record: WheelRecord) -> list[WheelReport]:
    from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels

    packed, *split = (job.folder / name for name in record.wheels)
    general = Expectations(
        targets=job.arch.targets if job.recipe.gpu_code else (),
        siblings=(*job.siblings, *job.toolchain.sdk.runtime_packages),
        allow=job.allow,
    )
    report = check_wheel(
        packed,
        replace(
            general,
            build_dir=job.cmake_dir if job.backend.has_install_rules else None,
            config_settings=job.config_settings,
            build_env=job.environment.whole,
            required=job.required,
            forbidden=job.forbidden,
            staged=record.staged,
            cache=job.work / "verify.cache",
            explain_dead_imports=lambda: _headers_to_add(job.patched.findings, job.checkout),
        ),
    )
    why = Skipped(
        "provenance", f"{job.backend.name} packs whole folders, so there are no install rules to check"
    )
    report = replace(report, skipped=tuple(why if it.check == why.check else it for it in report.skipped))
    if not (split and report.ok):
        return [report]

    def traced(part: WheelReport) -> WheelReport:
        """How each file was shipped is known from the wheel that was split."""
        skipped = (*(it for it in part.skipped if it.check != why.check), *[why] * (why in report.skipped))
        ways = {binary.path: binary.shipped_by for binary in report.binaries}
        binaries = tuple(replace(it, shipped_by=ways.get(it.path, it.shipped_by)) for it in part.binaries)
        return replace(part, skipped=skipped, binaries=binaries)

    main, *devices = map(traced, check_wheels(split, general))
    return [replace(main, required=report.required), *devices]


def _headers_to_add(lint: Iterable[Finding], checkout: Path) -> str:
    """The binary no longer knows which function it lost; the source does."""
    advice = [f"{each.subject}: {each.fix}" for each in lint if each.subject != "lint"]
    return " ".join([*advice, f'`rockwheel lint --fix "{checkout}"` does that.']) if advice else ""
