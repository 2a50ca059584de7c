"""Runs every check on a wheel, and collects the results into its report."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding, Skipped, errors_first
from rockwheel.core.report import WheelReport
from rockwheel.verification import checks
from rockwheel.verification.allowances import waive
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.neighbours import companions
from rockwheel.verification.distributions.on_disk import Folder, InstalledDistribution
from rockwheel.verification.distributions.wheel_file import WheelFile
from rockwheel.verification.gpu.code import all_targets
from rockwheel.verification.shipped_files import trace_shipment
from rockwheel.verification.wheel_set import Expectations, Results, UserFix, WheelSet

__all__ = ["Expectations", "check_wheel", "check_wheels", "read_wheel", "run_checks"]

_NO_EXPECTATIONS = Expectations()


def check_wheel(path: Path, expect: Expectations = _NO_EXPECTATIONS) -> WheelReport:
    """Check one wheel. Raise UsageError if the file cannot be read as a wheel for Windows."""
    return check_wheels([path], expect)[0]


def check_wheels(paths: Sequence[Path], expect: Expectations = _NO_EXPECTATIONS) -> list[WheelReport]:
    """Check each wheel together with those of the others that pip would install beside it."""
    checked = [read_wheel(path) for path in paths]
    open_once = cache(open_sibling)
    return [run_checks(wheel_set(wheel, expect, checked, open_once)) for wheel in checked]


def read_wheel(path: Path) -> WheelFile:
    """Open a wheel for Windows and read all its files, so that any damage raises UsageError here."""
    wheel = WheelFile(path)
    if wheel.foreign_platform:
        message = f"{path.name} is a wheel for {wheel.foreign_platform}, and these checks know only Windows."
        raise UsageError(message, "Give a win_amd64, win_arm64 or win32 wheel.")
    _ = wheel.rocm_init  # a file above its limit raises now, before the long read
    wheel.scan()
    return wheel


def open_sibling(path: Path) -> Distribution:
    """Open a wheel or a folder that is there at run time. Its files are read only as the checks need them."""
    return Folder(path) if path.is_dir() else WheelFile(path)


def wheel_set(
    wheel: Distribution,
    expect: Expectations,
    checked: Sequence[Distribution],
    open_once: Callable[[Path], Distribution],
) -> WheelSet:
    """Put a wheel among its siblings, and among its companions from the wheels that are `checked` in this run."""
    already_open = {distribution.path.resolve(): distribution for distribution in (*checked, wheel)}
    siblings = (already_open.get(path.resolve()) or open_once(path) for path in expect.siblings)
    given = tuple(sibling for sibling in dict.fromkeys(siblings) if sibling is not wheel)
    given_projects = {sibling.project for sibling in given}
    together = tuple(other for other in companions(wheel, checked) if other.project not in given_projects)
    return WheelSet(wheel, expect, given, together)


def run_checks(wheels: WheelSet, found_elsewhere: Iterable[Finding | Skipped] = ()) -> WheelReport:
    """Run every check and return the wheel's report, which also takes in the caller's own results."""
    shipment = trace_shipment(wheels)
    results = [result for check in every_check() for result in check(wheels)]
    results += [*shipment.results, *found_elsewhere]

    # Two checks may see one fault. The first finding stands, unless it is a warning and a later one is an error.
    distinct: dict[tuple[str, str, str], Finding] = {}
    for finding in errors_first(result for result in results if isinstance(result, Finding)):
        distinct.setdefault((finding.code, finding.file, finding.subject), finding)
    findings = [
        waive(replace(finding, fix=_fix_for_the_reader(wheels, finding)), wheels.expect.allow)
        for finding in distinct.values()
    ]
    return WheelReport(
        path=str(wheels.wheel.path),
        gpu_targets=all_targets(wheels),
        skipped=tuple(result for result in results if isinstance(result, Skipped)),
        findings=tuple(errors_first(findings)),
        binaries=shipment.binaries,
        required=shipment.required,
        links=wheels.graph.links(findings),
    )


@cache
def every_check() -> list[Callable[[WheelSet], Results]]:
    """Return each function named `check_*` in `checks/`, by module and then in the order of definition."""
    functions = []
    for module_name in sorted(module.name for module in pkgutil.iter_modules(checks.__path__)):
        module = importlib.import_module(f"{checks.__name__}.{module_name}")
        for name, value in vars(module).items():
            if name.startswith("check_") and value.__module__ == module.__name__:
                functions.append(value)
    return functions


def _fix_for_the_reader(wheels: WheelSet, finding: Finding) -> str:
    """Return the finding's fix. In an environment, advice for the builder gives way to what a user can do."""
    wheel = wheels.wheel
    if isinstance(wheel, InstalledDistribution) and finding.file in wheel.strays:
        return f"Delete {finding.file}, unless you put it there: it is no part of {wheel.label}."
    if wheels.environment is None or isinstance(finding.fix, UserFix):
        return str(finding.fix)
    if finding.severity != "error":
        return "Nothing needs to be done unless it causes trouble."
    if wheel.kind == "folder":
        return f"Delete {wheel.path}, and install it again."
    upgrade = wheels.pip_fix(f"install --upgrade {wheel.project}", "to get another build")
    return f"{upgrade} If the fault stays, report it to that project."
