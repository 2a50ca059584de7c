"""Runs the static checks and then the import check, and remembers which wheels passed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Checks, Job
from rockwheel.build.work_folder.state import Checked, WheelRecord
from rockwheel.config.extensions import with_module
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.release.import_check import CHECK, check_import
from rockwheel.verification.allowances import waive

TURNED_OFF = Skipped(CHECK, "turned off by --no-import-check")
_PROVENANCE = "provenance"


def has_passed(checks: Checks, record: WheelRecord) -> bool:
    """Return whether these very wheels have passed the same checks before."""
    return record.static.inputs == checks.static_inputs() and record.final.inputs == checks.import_inputs()


def load_checks() -> None:
    """Import the checks ahead of their use, while rockwheel only waits for CMake."""
    from rockwheel.verification import run_checks

    run_checks.every_check()


def run_verify(run: JobRun, record: WheelRecord) -> None:
    """Check the wheels, and put their reports into the outcome."""
    try:
        run.outcome.wheels = _verify(run, record)
    finally:
        run.save_state()


def _verify(run: JobRun, record: WheelRecord) -> tuple[WheelReport, ...]:
    """Run the checks that the wheels have not passed yet, note those that pass, and return the reports."""
    checks = run.job.checks
    record.final = Checked()
    static_inputs = checks.static_inputs()
    if record.static.inputs != static_inputs:
        static_reports = _check_statically(run.job, record)
        if not all(report.ok for report in static_reports):
            return _add_to_main_report(static_reports, [Skipped(CHECK, "the wheel was already refused")])
        record.static = Checked(static_inputs, static_reports)

    import_inputs = checks.import_inputs()
    reports = _add_to_main_report(record.static.reports, _check_import(run, record))
    # A required check that could not run this time may be able to run next time.
    missed_required_check = any(skipped.check in checks.require for skipped in reports[0].skipped)
    if import_inputs and reports[0].ok and not missed_required_check:
        record.final = Checked(import_inputs, list(reports))
    return reports


def _check_import(run: JobRun, record: WheelRecord) -> list[Finding | Skipped]:
    """Install the wheels into a clean environment and import them. Return the results, with allowances applied."""
    checks, layout = run.job.checks, run.job.layout
    if not checks.imports:
        return [TURNED_OFF]
    wheel, *device_wheels = (layout.wheels / name for name in record.result)
    results = check_import(
        run.host,
        wheel,
        with_module(checks.recipe, wheel),
        python=checks.toolchain.python,
        folder=layout.work / "clean",
        log=layout.log,
        index=checks.index,
        targets=checks.targets,
        siblings=(*device_wheels, *checks.siblings),
        sdk=checks.toolchain.sdk,
        features=record.facts.features,
    )
    return [waive(result, checks.allow) if isinstance(result, Finding) else result for result in results]


def _add_to_main_report(
    reports: Sequence[WheelReport], results: Sequence[Finding | Skipped]
) -> tuple[WheelReport, ...]:
    """Return the reports with these findings and skipped checks added to the first."""
    main, *others = reports
    findings = (*main.findings, *(result for result in results if isinstance(result, Finding)))
    skipped = (*main.skipped, *(result for result in results if isinstance(result, Skipped)))
    return (replace(main, findings=findings, skipped=skipped), *others)


def _check_statically(job: Job, record: WheelRecord) -> list[WheelReport]:
    """Check the packed wheel against the build that made it, and then the wheels that it was split into."""
    from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels

    checks, call = job.checks, job.call
    packed_wheel, *split_wheels = (job.layout.wheels / name for name in record.wheels)
    general = Expectations(
        targets=checks.targets if checks.recipe.gpu_code else (),
        siblings=(*checks.siblings, *checks.toolchain.sdk.runtime_packages),
        allow=checks.allow,
    )
    from_the_build = replace(
        general,
        build_dir=job.layout.cmake if call.backend.has_install_rules else None,
        config_settings=call.config_settings,
        build_env=call.environment.whole,
        required=job.payload.required,
        forbidden=job.payload.forbidden,
        staged=record.staged,
        explain_dead_imports=lambda: _headers_to_add(job.project.patched.findings, job.project.source),
    )
    report = check_wheel(packed_wheel, from_the_build)
    reason = f"{call.backend.name} packs whole folders, so there are no install rules to check"
    skipped = [Skipped(_PROVENANCE, reason) if skip.check == _PROVENANCE else skip for skip in report.skipped]
    report = replace(report, skipped=tuple(skipped))
    if job.project.extension and not report.gpu_targets:
        report = replace(report, findings=tuple(_as_fallback(finding, job) for finding in report.findings))
    if not (split_wheels and report.ok):
        return [report]
    main, *devices = (_with_provenance(part, report) for part in check_wheels(split_wheels, general))
    return [replace(main, required=report.required), *devices]


def _as_fallback(finding: Finding, job: Job) -> Finding:
    """Give the finding that an extension has no GPU code at all its usual cause and fix."""
    if (finding.code, finding.cause, finding.severity) != ("missing-gpu-target", "no code", "error"):
        return finding
    if job.project.backend.has_install_rules:
        switch = "its CMakeLists.txt, and pass it as in --env CMAKE_ARGS=-DUSE_HIP=ON"
    else:
        switch = "its setup.py, and pass it as in --env USE_HIP=1"
    return replace(
        finding,
        message=f"{finding.message} The project has fallen back to the CPU.",
        fix=f"Find the project's switch for HIP in {switch}. {job.layout.log} may say why it chose the CPU. "
        "A project without kernels needs `gpu-code = false` in a recipe.",
    )


def _with_provenance(part: WheelReport, whole: WheelReport) -> WheelReport:
    """Return a split wheel's report with the provenance of the wheel that it was split from."""
    skipped = [skip for skip in part.skipped if skip.check != _PROVENANCE]
    skipped += [skip for skip in whole.skipped if skip.check == _PROVENANCE]
    shipped_by = {binary.path: binary.shipped_by for binary in whole.binaries}
    binaries = [
        replace(binary, shipped_by=shipped_by.get(binary.path, binary.shipped_by)) for binary in part.binaries
    ]
    return replace(part, skipped=tuple(skipped), binaries=tuple(binaries))


def _headers_to_add(lint_findings: Iterable[Finding], checkout: Path) -> str:
    """Return the lint's advice for a dead import. Only the source shows which function the binary lost."""
    advice = [f"{finding.subject}: {finding.fix}" for finding in lint_findings if finding.subject != "lint"]
    if not advice:
        return ""
    return " ".join([*advice, f'`rockwheel lint --fix "{checkout}"` does that.'])
