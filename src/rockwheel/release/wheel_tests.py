"""Tests one finished wheel in a clean environment, and records the outcome beside it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.settings import Settings
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.core.secrets import mask
from rockwheel.core.targets import processor
from rockwheel.release.clean_install import add_test_requirements, needs_for_targets
from rockwheel.release.import_check import (
    CHECK,
    CHECKS,
    FoundCard,
    SmokeRun,
    clean_environment,
    run_smoke_tests,
)
from rockwheel.release.reports import read_report
from rockwheel.release.suite.results import Result
from rockwheel.release.suite.run import PYTEST, Suite, SuiteRun, run_suite, suite_not_run
from rockwheel.release.test_records import Card, RunRecord, Status, records_folder, write_records
from rockwheel.release.wheel_sets import set_key
from rockwheel.system.files import sha256
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder
from rockwheel.toolchain.gpus import find_gpus
from rockwheel.toolchain.python import TargetPython
from rockwheel.toolchain.sdk import Sdk
from rockwheel.verification.allowances import waive


@dataclass(frozen=True)
class Subject:
    """Names a wheel to test, and what to install it with."""

    wheel: Path
    recipe: Recipe
    python: TargetPython
    targets: Sequence[str]
    siblings: Sequence[Path]
    sdk: Sdk | None


@dataclass(frozen=True)
class WheelResults:
    """Holds one wheel's results, in the forms for the report, for the wheel's folder and for JUnit."""

    report: WheelReport
    records: Sequence[RunRecord]
    results: Mapping[str, Sequence[Result]]


def run_wheel_tests(host: Host, settings: Settings, subject: Subject, suite: Suite | None) -> WheelResults:
    """Run the import check and the smoke tests, and then the suite once for each target that has a card here."""
    wheel, python, targets = subject.wheel, subject.python, subject.targets
    stored = read_report(wheel)
    needs = needs_for_targets(wheel, python, subject.siblings, targets)
    device_wheels = [other for other in needs.wheels if set_key(other) == set_key(wheel)]
    hashes = {file.name: sha256(file) for file in (wheel, *device_wheels)}
    folder = private_folder(settings.work_dir / "test")
    suite_runs: dict[FoundCard | None, SuiteRun] = {}
    with clean_environment(
        host,
        wheel,
        python=python,
        folder=folder / str(os.getpid()),
        index=settings.index,
        targets=targets,
        siblings=subject.siblings,
        sdk=subject.sdk,
    ) as environment:
        log = folder / f"{wheel.stem}.log"
        features = stored.build.features if stored else {}
        smoke = run_smoke_tests(environment, subject.recipe, log, targets, subject.sdk, features)
        cards: Sequence[FoundCard | None] = _tested_cards(smoke, targets) or [None]
        if suite and CHECK not in smoke.passed:
            suite_runs = {None: suite_not_run(suite, "The wheel does not import.")}
        elif suite and not _lacks_required_gpu(smoke, settings):
            # These come only now, or they could hide from the import check a requirement that the wheel omits.
            requirements = [PYTEST, *subject.recipe.suite_requirements]
            add_test_requirements(host, environment.venv, python, needs, requirements, settings.index)
            suite_runs = {found: run_suite(suite, environment, found, settings.work_dir) for found in cards}

    skipped = [problem for problem in smoke.problems if isinstance(problem, Skipped)]
    # A static check that --require names is listed as skipped, so that it is reported as unmet.
    unmet = [Skipped(name, "`test` only runs a wheel") for name in settings.require if name not in CHECKS]
    smoke_findings = [problem for problem in smoke.problems if isinstance(problem, Finding)]
    findings = [*smoke_findings, *(finding for run in suite_runs.values() for finding in run.findings)]
    report = WheelReport(
        str(wheel),
        gpu_targets=stored.wheel.gpu_targets if stored else (),
        skipped=(*skipped, *unmet),
        findings=tuple(waive(finding, settings.allowances) for finding in findings),
    )
    records = [_record(hashes, found, smoke, suite_runs.get(found)) for found in cards]
    try:
        write_records(wheel, records)
    except OSError as error:
        host.progress.warn(f"The results cannot be recorded in {records_folder(wheel)}: {error.strerror}.")
    results: dict[str, Sequence[Result]] = {str(wheel): _smoke_results(smoke)}
    for found, run in suite_runs.items():
        results[f"{wheel} on {found.card.target if found else 'the CPU'}"] = run.results
    return WheelResults(report, records, results)


def _tested_cards(smoke: SmokeRun, targets: Sequence[str]) -> list[FoundCard]:
    """Return the first card of each target on which a GPU test ran."""
    cards = smoke.cards
    if smoke.used_gpu and not cards:
        # A test that names no card has run on one of the targets that it was given.
        candidates = list(dict.fromkeys(map(processor, targets)))
        if len(candidates) != 1:
            candidates = [target for target in find_gpus() if target in candidates or not targets]
        cards = [FoundCard(Card(candidates[0]))] if len(candidates) == 1 else []
    first_by_target: dict[str, FoundCard] = {}
    for found in cards:
        first_by_target.setdefault(found.card.target, found)
    return list(first_by_target.values())


def _lacks_required_gpu(smoke: SmokeRun, settings: Settings) -> bool:
    """Return whether --require gpu fails the run already, in which case hours on the CPU would be wasted."""
    skipped_checks = {problem.check for problem in smoke.problems if isinstance(problem, Skipped)}
    return "gpu" in settings.require and "gpu" in skipped_checks


def _record(
    hashes: dict[str, str], found: FoundCard | None, smoke: SmokeRun, suite_run: SuiteRun | None
) -> RunRecord:
    """Return the record of a run. It says what happened, so a failure stays one even if --allow lets it pass."""
    failed = tuple(problem.subject for problem in smoke.problems if isinstance(problem, Finding))
    summary = suite_run.summary if suite_run else None
    status: Status = "passed"
    if failed or (summary and summary.failures):
        status = "failed"
    elif summary and summary.counts.not_run:
        status = "incomplete"
    return RunRecord(
        format=1,
        wheels=hashes,
        finished=datetime.now(timezone.utc),
        status=status,
        card=found.card if found else None,
        passed=tuple(smoke.passed),
        failed=failed,
        skipped=tuple(problem.reason for problem in smoke.problems if isinstance(problem, Skipped)),
        suite=summary,
    )


def _smoke_results(smoke: SmokeRun) -> list[Result]:
    """Return the import and the smoke tests as results, like those of a suite."""
    results = [Result(f"smoke::{name}", "passed") for name in smoke.passed]
    for problem in smoke.problems:
        if isinstance(problem, Finding):
            results.append(Result(f"smoke::{problem.subject}", "failed", mask(problem.message)))
        else:
            results.append(Result(f"smoke::{problem.check}[{problem.reason}]", "skipped", problem.reason))
    return results
