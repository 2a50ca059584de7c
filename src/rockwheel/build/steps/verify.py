"""The gate of a build: the static checks, then the import."""

from dataclasses import replace
from pathlib import Path

from rockwheel.build.import_check import CHECK, check_import
from rockwheel.build.job import Job
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.source.lint_fix import lint_tree
from rockwheel.system.files import size_and_time
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.verification.allowances import waive
from rockwheel.verification.run_checks import Expectations, check_wheel


def verification_inputs(job: Job) -> str:
    """What a proof depends on, besides the wheel."""
    scripts = [snapshot(smoke.script.parent) for smoke in job.recipe.smoke]
    siblings = [(wheel.name, size_and_time(wheel)) for wheel in job.siblings]
    return fingerprint(
        [
            siblings,
            job.allow,
            job.import_check,
            bool(job.toolchain.launcher),
            scripts,
            [snapshot(package) for package in job.toolchain.sdk.runtime_packages],
        ]
    )


def is_final(job: Job, report: WheelReport) -> bool:
    """Whether checking again could not tell more."""
    could_import = job.import_check and job.toolchain.launcher
    return report.ok and not (could_import and any(skipped.check == CHECK for skipped in report.skipped))


def _headers_to_add(job: Job) -> str:
    """The binary no longer knows which function it lost; the source does."""
    findings = lint_tree(job.source) if job.recipe.lint else ()
    suspects = [each for each in findings if each.severity == "error"] or findings
    advice = [f"{each.subject}: {each.fix}" for each in suspects]
    return " ".join([*advice, f'`rockwheel lint --fix "{job.checkout}"` does that.']) if advice else ""


def verify(job: Job, host: Host, wheel: Path) -> WheelReport:
    ruled = job.backend.has_install_rules
    report = check_wheel(
        wheel,
        Expectations(
            targets=job.arch.targets if job.recipe.gpu_code else (),
            siblings=(*job.siblings, *job.toolchain.sdk.runtime_packages),
            build_dir=job.cmake_dir if ruled else None,
            config_settings=job.config_settings,
            build_env=job.environment.whole,
            required=job.required,
            forbidden=job.forbidden,
            allow=job.allow,
            explain_dead_imports=lambda: _headers_to_add(job),
        ),
    )
    why = Skipped(
        "provenance", f"{job.backend.name} packs whole folders, so there are no install rules to check"
    )
    skipped = [why if each.check == why.check and not ruled else each for each in report.skipped]
    results = (
        check_import(job, host, wheel) if report.ok else [Skipped(CHECK, "the wheel was already refused")]
    )
    return replace(
        report,
        findings=(
            *report.findings,
            *(waive(each, job.allow) for each in results if isinstance(each, Finding)),
        ),
        skipped=(*skipped, *(each for each in results if isinstance(each, Skipped))),
    )
