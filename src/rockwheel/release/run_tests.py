"""Chooses among wheels that are already built, and tests each one, for `rockwheel test`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rockwheel.config.extensions import recipe_for_wheel
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.check_options import unmet_requirement
from rockwheel.core.errors import HostError, RockwheelError, UsageError, as_one
from rockwheel.core.report import Report, StepResult
from rockwheel.core.secrets import mask
from rockwheel.core.targets import processor
from rockwheel.formats.wheels.wheel import parse_name, read_metadata, wheels_in
from rockwheel.release.reports import read_report
from rockwheel.release.suite.junit import write_junit
from rockwheel.release.suite.results import Result
from rockwheel.release.suite.run import plan_suites
from rockwheel.release.wheel_sets import set_key
from rockwheel.release.wheel_tests import Subject, run_wheel_tests
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import sdk_pythons
from rockwheel.toolchain.gpus import find_gpus, parse_arch
from rockwheel.toolchain.python import TargetPython, find_python, python_version
from rockwheel.toolchain.sdk import Sdk, find_sdk
from rockwheel.toolchain.wine import INSTALL_WINE, find_launcher


def run_tests(
    host: Host,
    settings: Settings,
    wheels: Sequence[Path],
    tree: Path | None = None,
    junit: Path | None = None,
) -> Report:
    """Test each wheel that has a recipe. Others, such as device wheels, are installed where one needs them.

    With a `tree`, the project's own tests run too. The results go beside each wheel, and into the `junit` file.
    """
    recipes = {}
    for wheel in wheels:
        if recipe := recipe_for_wheel(wheel, settings):
            recipes[wheel] = recipe
    if not recipes:
        projects = dict.fromkeys(parse_name(wheel).name for wheel in wheels)
        raise UsageError(
            f"There is no recipe for {', '.join(projects)}.",
            f"Give a wheel of {', '.join(load_recipes())} or of `build --project`, "
            "or name your project's recipe with --recipe.",
        )
    built_targets = {wheel: _built_targets(wheel) for wheel in recipes}
    if not find_launcher(host):
        raise HostError("This machine cannot run Windows programs.", INSTALL_WINE)

    selected = _select(host, settings, built_targets)
    wheel_recipes = {wheel: recipes[wheel] for wheel in selected}
    suites = plan_suites(host, settings, tree, wheel_recipes) if tree else {}
    junit_results: dict[str, Sequence[Result]] = {}
    if junit:
        _prepare_junit(junit)

    steps, reports, errors = [], [], []
    recorded_runs: list[dict[str, object]] = []
    for wheel, targets in selected.items():
        host.progress.begin_job(wheel.name)
        host.progress.begin_step("test")
        started, passed = time.monotonic(), False
        try:
            python = find_python(host, _given_python(host, settings, wheel) or _required_python(wheel))
            sdk = _installed_sdk(host, settings, python)
            subject = Subject(wheel, wheel_recipes[wheel], python, targets, _siblings(wheel, wheels), sdk)
            tested = run_wheel_tests(host, settings, subject, suites.get(wheel))
            reports.append(tested.report)
            recorded_runs += [{"path": str(wheel), **record.to_json()} for record in tested.records]
            junit_results |= tested.results
            passed = tested.report.ok
        except RockwheelError as error:  # One missing Python must not hide the other wheels' results.
            errors.append(error)
            junit_results[str(wheel)] = [Result("smoke::install", "not_run", mask(error.message))]
        step = StepResult(
            "test", "done" if passed else "failed", round(time.monotonic() - started, 2), wheel.name
        )
        steps.append(step)
        host.progress.end_step(step.name, step.status, step.seconds)
        host.progress.end_job()
    if junit:
        write_junit(junit, junit_results)
    failure = as_one(errors) or unmet_requirement(settings.require, reports)
    return Report(error=failure, steps=tuple(steps), wheels=tuple(reports), details={"tests": recorded_runs})


def _prepare_junit(junit: Path) -> None:
    """Find out before a long run that the file cannot be written, and leave no earlier run's results in it."""
    if junit.is_dir() or junit.suffix == ".whl":
        raise UsageError(
            f"{junit} cannot be the JUnit file.", "Give --junit a file's name, such as junit.xml."
        )
    write_junit(junit, {"rockwheel": [Result("smoke::run", "not_run", "The run has not come to its end.")]})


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
