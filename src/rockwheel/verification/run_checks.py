"""Runs every module of `checks/` on each wheel of a set."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.verification import checks
from rockwheel.verification.allowances import waive
from rockwheel.verification.distributions.companions import companions
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.on_disk import Folder, InstalledDistribution
from rockwheel.verification.distributions.wheel_file import WheelFile
from rockwheel.verification.expectations import Expectations
from rockwheel.verification.gpu.code import all_targets
from rockwheel.verification.loading.links import links
from rockwheel.verification.shipped_files import trace
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

__all__ = ["Expectations", "check_wheel", "check_wheels", "read_wheel", "run_checks"]

_NOTHING = Expectations()
_ERRORS_FIRST = attrgetter("severity")


def check_wheel(path: Path, expect: Expectations = _NOTHING) -> WheelReport:
    """Raises UsageError for a file that cannot be read as a wheel for Windows."""
    return check_wheels([path], expect)[0]


def check_wheels(paths: Sequence[Path], expect: Expectations = _NOTHING) -> list[WheelReport]:
    """Each wheel among those of the others that would be installed with it."""
    checked = [read_wheel(path) for path in paths]
    siblings = cache(open_sibling)
    return [run_checks(wheel_set(wheel, expect, checked, siblings)) for wheel in checked]


def read_wheel(path: Path) -> WheelFile:
    """With every member read, so that damage shows here."""
    wheel = WheelFile(path)
    if platform := wheel.foreign_platform:
        message = f"{path.name} is a wheel for {platform}, and these checks know only Windows."
        raise UsageError(message, "Give a win_amd64, win_arm64 or win32 wheel.")
    _ = wheel.rocm_init, wheel.binaries
    return wheel


def open_sibling(path: Path) -> Distribution:
    return Folder(path) if path.is_dir() else WheelFile(path)


def wheel_set(
    wheel: Distribution,
    expect: Expectations,
    checked: Sequence[Distribution],
    sibling: Callable[[Path], Distribution],
) -> WheelSet:
    known = {each.path.resolve(): each for each in (*checked, wheel)}
    given = dict.fromkeys(known.get(path.resolve()) or sibling(path) for path in expect.siblings)
    given.pop(wheel, None)
    names = {each.name.name for each in given}
    together = (other for other in companions(wheel, checked) if other.name.name not in names)
    return WheelSet(wheel, expect, tuple(given), tuple(together))


def run_checks(wheels: WheelSet, found_elsewhere: Iterable[Finding | Skipped] = ()) -> WheelReport:
    shipped = trace(wheels)
    results = [result for check in every_check() for result in check(wheels)]
    results += [*shipped.findings, *shipped.skipped, *found_elsewhere]
    findings: dict[tuple[str, str, str], Finding] = {}
    for finding in sorted((it for it in results if isinstance(it, Finding)), key=_ERRORS_FIRST):
        key = (finding.code, finding.file, finding.subject)
        findings.setdefault(key, waive(replace(finding, fix=_advice(wheels, finding)), wheels.expect.allow))
    return replace(
        shipped,
        gpu_targets=all_targets(wheels),
        skipped=tuple(result for result in results if isinstance(result, Skipped)),
        findings=tuple(sorted(findings.values(), key=_ERRORS_FIRST)),
        links=links(wheels.graph, findings.values()),
    )


@cache
def every_check() -> list[Callable[[WheelSet], Results]]:
    names = sorted(module.name for module in pkgutil.iter_modules(checks.__path__))
    return [importlib.import_module(f"{checks.__name__}.{name}").check for name in names]


def _advice(wheels: WheelSet, finding: Finding) -> str:
    """In an environment, the reader is not the one who can build it again."""
    wheel = wheels.wheel
    if isinstance(wheel, InstalledDistribution) and finding.file in wheel.strays:
        return f"Delete {finding.file}, unless you put it there: it is no part of {wheel.label}."
    if wheels.environment is None or isinstance(finding.fix, UserFix):
        return str(finding.fix)
    if finding.severity != "error":
        return "Nothing, unless it troubles you."
    if wheel.kind == "folder":
        return f"Delete {wheel.path}, and install it again."
    upgrade = wheels.pip_fix(f"install --upgrade {wheel.name.name}", "to get another build")
    return f"{upgrade} If the fault stays, report it to that project."
