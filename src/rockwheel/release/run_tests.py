"""Runs the import check and the smoke tests on wheels that are already built, for `rockwheel test`."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.check_options import unmet_requirement
from rockwheel.core.errors import HostError, RockwheelError, UsageError, as_one
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import Report, StepResult, WheelReport
from rockwheel.core.targets import processor
from rockwheel.formats.wheels.wheel import parse_name, read_metadata, wheels_in
from rockwheel.release.import_check import CHECKS, check_import
from rockwheel.release.reports import read_report
from rockwheel.release.wheel_sets import set_key
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder
from rockwheel.toolchain.discover import sdk_pythons
from rockwheel.toolchain.gpus import find_gpus, parse_arch
from rockwheel.toolchain.python import TargetPython, find_python, python_version
from rockwheel.toolchain.sdk import Sdk, find_sdk
from rockwheel.toolchain.wine import INSTALL_WINE, find_launcher
from rockwheel.verification.allowances import waive


def run_tests(host: Host, settings: Settings, wheels: Sequence[Path]) -> Report:
    """Test each wheel that has a recipe. Others, such as device wheels, are installed where one needs them."""
    recipes = {str(canonicalize_name(name)): recipe for name, recipe in load_recipes(settings.recipe).items()}
    testable = [wheel for wheel in wheels if parse_name(wheel).name in recipes]
    if not testable:
        projects = dict.fromkeys(parse_name(wheel).name for wheel in wheels)
        raise UsageError(
            f"There is no recipe for {', '.join(projects)}.",
            f"Give a wheel of {', '.join(recipes)}, or name your project's recipe with --recipe.",
        )
    built_targets = {wheel: _built_targets(wheel) for wheel in testable}
    if not find_launcher(host):
        raise HostError("This machine cannot run Windows programs.", INSTALL_WINE)

    steps, reports, errors = [], [], []
    for wheel, targets in _select(host, settings, built_targets).items():
        host.progress.begin_job(wheel.name)
        host.progress.begin_step("test")
        started, passed = time.monotonic(), False
        recipe = recipes[parse_name(wheel).name]
        try:
            report = _test_wheel(host, settings, wheel, recipe, targets, _siblings(wheel, wheels))
            reports.append(report)
            passed = report.ok
        except RockwheelError as error:  # One missing Python must not hide the other wheels' results.
            errors.append(error)
        step = StepResult(
            "test", "done" if passed else "failed", round(time.monotonic() - started, 2), wheel.name
        )
        steps.append(step)
        host.progress.end_step(step.name, step.status, step.seconds)
        host.progress.end_job()
    failure = as_one(errors) or unmet_requirement(settings.require, reports)
    return Report(error=failure, steps=tuple(steps), wheels=tuple(reports))


def _built_targets(wheel: Path) -> tuple[str, ...]:
    """Return the targets that the wheel's report names, or else those of its `device-` extras, or else none."""
    extras = read_metadata(wheel).extras
    stored = read_report(wheel)
    if stored and stored.build.targets:
        return stored.build.targets
    return tuple(extra.removeprefix("device-") for extra in extras if "device-gfx" in extra)


def _select(
    host: Host, settings: Settings, built_targets: Mapping[Path, tuple[str, ...]]
) -> dict[Path, tuple[str, ...]]:
    """Return the wheels that --arch and --python select, each with the targets to test it for."""
    selected = {}
    if settings.arch:
        every_target = [target for targets in built_targets.values() for target in targets]
        asked = parse_arch(host, ",".join(settings.arch), every_target).targets
        for wheel, targets in built_targets.items():
            # A wheel that does not say what it was built for is taken to serve the targets asked for.
            matching = _common_targets(targets or asked, asked)
            if matching:
                selected[wheel] = matching
    else:
        # The SDK's kernels for other cards are a large download, and could not run here.
        present = find_gpus()
        for wheel, targets in built_targets.items():
            selected[wheel] = _common_targets(targets, present) or targets
    if settings.python:
        selected = {
            wheel: targets for wheel, targets in selected.items() if _given_python(host, settings, wheel)
        }
    if not selected:
        wanted = " and ".join(", ".join(values) for values in (settings.arch, settings.python) if values)
        raise UsageError(
            f"None of the wheels is for {wanted}.",
            "Check --arch and --python against the wheels' names and reports.",
        )
    return selected


def _common_targets(targets: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """Return those of `targets` that are also in `wanted`, whatever their features."""
    wanted_processors = {processor(target) for target in wanted}
    return tuple(target for target in targets if processor(target) in wanted_processors)


def _required_python(wheel: Path) -> str | None:
    """Return the Python version in the wheel's tag, or None if the wheel serves several versions."""
    tag = min(parse_name(wheel).tags, key=str)
    return python_version(tag.interpreter) if tag.abi.startswith("cp") else None


def _given_python(host: Host, settings: Settings, wheel: Path) -> str | None:
    """Return the first value of --python that can run the wheel, or None if there is none."""
    required = _required_python(wheel)
    for given in settings.python:
        version = python_version(given) or find_python(host, given).version
        if required in (None, version):
            return given
    return None


def _siblings(wheel: Path, given_wheels: Sequence[Path]) -> list[Path]:
    """Return the other projects' wheels that may meet this wheel's requirements.

    Those in its own folder come last, and so win over another target's wheels of the same name.
    """
    same_set = [other for other in wheels_in(wheel.parent) if set_key(other) == set_key(wheel)]
    siblings = []
    for other in dict.fromkeys([*given_wheels, *same_set]):
        is_another_project = parse_name(other).name != parse_name(wheel).name
        if is_another_project and _required_python(other) in (None, _required_python(wheel)):
            siblings.append(other)
    return sorted(siblings, key=lambda other: other.parent == wheel.parent)


def _installed_sdk(host: Host, settings: Settings, python: TargetPython) -> Sdk | None:
    """Return the installed SDK, or None, in which case the wheel's requirement fetches one from the index."""
    if settings.sdk_site:
        return find_sdk(host, sdk_pythons(host, python), settings.sdk_site)
    with suppress(HostError):
        return find_sdk(host, sdk_pythons(host, python))
    return None


def _test_wheel(
    host: Host,
    settings: Settings,
    wheel: Path,
    recipe: Recipe,
    targets: Sequence[str],
    siblings: Sequence[Path],
) -> WheelReport:
    """Install one wheel into a clean environment, test it there, and return its report."""
    python = find_python(host, _given_python(host, settings, wheel) or _required_python(wheel))
    stored = read_report(wheel)
    folder = private_folder(settings.work_dir / "test")
    results = check_import(
        host,
        wheel,
        recipe,
        python=python,
        folder=folder / str(os.getpid()),
        log=folder / f"{wheel.stem}.log",
        index=settings.index,
        targets=targets,
        siblings=siblings,
        sdk=_installed_sdk(host, settings, python),
        features=stored.build.features if stored else None,
    )
    skipped = [result for result in results if isinstance(result, Skipped)]
    # A static check that --require names is listed as skipped, so that it is reported as unmet.
    skipped += [Skipped(name, "`test` only runs a wheel") for name in settings.require if name not in CHECKS]
    findings = [waive(result, settings.allowances) for result in results if isinstance(result, Finding)]
    return WheelReport(
        str(wheel),
        gpu_targets=stored.wheel.gpu_targets if stored else (),
        skipped=tuple(skipped),
        findings=tuple(findings),
    )
