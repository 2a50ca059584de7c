"""`rockwheel test`: the import check and the smoke tests, for wheels that are already built."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, RockwheelError, UsageError, as_one
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import Report, StepResult, WheelReport
from rockwheel.core.required_checks import unmet_requirement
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
from rockwheel.toolchain.wine import find_launcher
from rockwheel.verification.allowances import waive


def run_tests(host: Host, settings: Settings, wheels: Sequence[Path]) -> Report:
    """Wheels without a recipe, such as device wheels, are installed where a tested wheel needs them."""
    recipes = {str(canonicalize_name(name)): recipe for name, recipe in load_recipes(settings.recipe).items()}
    tested = {wheel: _targets_of(wheel) for wheel in wheels if parse_name(wheel).name in recipes}
    if not tested:
        raise UsageError(
            f"There is no recipe for {', '.join(dict.fromkeys(parse_name(it).name for it in wheels))}.",
            f"Give a wheel of {', '.join(recipes)}, or name your project's recipe with --recipe.",
        )
    if not find_launcher(host):
        raise HostError("This machine cannot run Windows programs.", "Run `apt-get install wine wine64`.")
    chosen = _narrow(host, settings, tested)

    steps, reports, errors = [], [], []
    for wheel, targets in chosen.items():
        host.progress.begin_job(wheel.name)
        host.progress.begin_step("test")
        started, passed = time.monotonic(), False
        recipe = recipes[parse_name(wheel).name]
        try:
            reports.append(_test(host, settings, wheel, recipe, targets, _siblings(wheel, wheels)))
            passed = reports[-1].ok
        except RockwheelError as error:  # one missing Python should not hide the others' results
            errors.append(error)
        seconds = round(time.monotonic() - started, 2)
        steps.append(StepResult("test", "done" if passed else "failed", seconds, wheel.name))
        host.progress.end_step("test", steps[-1].status, seconds)
        host.progress.end_job()
    failure = as_one(errors) or unmet_requirement(settings.require, reports)
    return Report(error=failure, steps=tuple(steps), wheels=tuple(reports))


def _targets_of(wheel: Path) -> tuple[str, ...]:
    """Empty where neither its report nor its extras say."""
    extras = [name.removeprefix("device-") for name in read_metadata(wheel).extras if "device-gfx" in name]
    stored = read_report(wheel)
    return (stored.build.targets if stored else ()) or tuple(extras)


def _narrow(
    host: Host, settings: Settings, wheels: dict[Path, tuple[str, ...]]
) -> dict[Path, tuple[str, ...]]:
    """The wheels that --arch and --python select, each with the targets to test."""

    def among(targets: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
        return tuple(each for each in targets if processor(each) in map(processor, wanted))

    if settings.arch:
        asked = parse_arch(host, ",".join(settings.arch), [it for each in wheels.values() for it in each])
        chosen = {wheel: among(own or asked.targets, asked.targets) for wheel, own in wheels.items()}
        chosen = {wheel: targets for wheel, targets in chosen.items() if targets}
    else:
        present = find_gpus()  # other cards' kernels are a large download, and could not run
        chosen = {wheel: among(own, present) or own for wheel, own in wheels.items()}
    if settings.python:
        chosen = {wheel: targets for wheel, targets in chosen.items() if _given_python(host, settings, wheel)}
    if not chosen:
        raise UsageError(
            f"None of the wheels is for {' and '.join(', '.join(it) for it in (settings.arch, settings.python) if it)}.",
            "Check --arch and --python against the wheels' names and reports.",
        )
    return chosen


def _python_of(wheel: Path) -> str | None:
    """None for a wheel that serves several."""
    tag = min(parse_name(wheel).tags, key=str)
    return python_version(tag.interpreter) if tag.abi.startswith("cp") else None


def _given_python(host: Host, settings: Settings, wheel: Path) -> str | None:
    needed = _python_of(wheel)
    for wanted in settings.python:
        if needed in (None, python_version(wanted) or find_python(host, wanted).version):
            return wanted
    return None


def _siblings(wheel: Path, wheels: Sequence[Path]) -> list[Path]:
    """Those of its own folder come last, and so win over another target's wheels of the same name."""
    own = parse_name(wheel).name
    its_set = (it for it in wheels_in(wheel.parent) if set_key(it) == set_key(wheel))
    others = (it for it in dict.fromkeys([*wheels, *its_set]) if parse_name(it).name != own)
    fitting = [it for it in others if _python_of(it) in (None, _python_of(wheel))]
    return sorted(fitting, key=lambda other: other.parent == wheel.parent)


def _installed_sdk(host: Host, settings: Settings, python: TargetPython) -> Sdk | None:
    """Without one, the wheel's own requirement brings the SDK from the index."""
    if settings.sdk_site:
        return find_sdk(host, sdk_pythons(host, python), settings.sdk_site)
    with suppress(HostError):
        return find_sdk(host, sdk_pythons(host, python))
    return None


def _test(
    host: Host,
    settings: Settings,
    wheel: Path,
    recipe: Recipe,
    targets: Sequence[str],
    siblings: Sequence[Path],
) -> WheelReport:
    python = find_python(host, _given_python(host, settings, wheel) or _python_of(wheel))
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
    static = [Skipped(name, "`test` only runs a wheel") for name in settings.require if name not in CHECKS]
    return WheelReport(
        str(wheel),
        gpu_targets=stored.wheel.gpu_targets if stored else (),
        skipped=(*(each for each in results if isinstance(each, Skipped)), *static),
        findings=tuple(waive(each, settings.allowances) for each in results if isinstance(each, Finding)),
    )
