"""Checks wheels that already exist, or an environment, as a user asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.core.errors import HostError, RockwheelError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.toolchain.gpus import parse_arch
from rockwheel.verification.allowances import unused
from rockwheel.verification.distributions.companions import companions, wheels_that_go_with
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.environment import read_environment
from rockwheel.verification.distributions.markers import audience
from rockwheel.verification.expectations import Expectations
from rockwheel.verification.gpu.code import all_targets
from rockwheel.verification.run_checks import open_sibling, read_wheel, run_checks, wheel_set
from rockwheel.verification.wheel_set import WheelSet


@dataclass(frozen=True)
class Request:
    arch: str | None = None
    siblings: Sequence[Path] = ()
    dependencies_from: Index | None = None
    build_dir: Path | None = None
    allow: Sequence[Allowance] = ()


def verify_wheels(
    host: Host, paths: Sequence[Path], request: Request
) -> tuple[list[WheelReport], list[RockwheelError]]:
    """The reports, and an error for each file that cannot be read: it should not hide the others' results."""
    if request.build_dir and not (request.build_dir / "CMakeCache.txt").is_file():
        raise UsageError(
            f"{request.build_dir} is not a CMake build folder.",
            "Give scikit-build-core's build-dir. `rockwheel build` makes this check itself: see the wheel's report.",
        )
    checked, reports, errors = [], [], list[RockwheelError]()
    for path in paths:
        try:
            checked.append(read_wheel(path))
        except UsageError as error:
            errors.append(error)
    general = Expectations(build_dir=request.build_dir, build_env=host.environment, allow=request.allow)
    opened = cache(open_sibling)
    for wheel in checked:
        try:
            siblings, results = _siblings(host, wheel, checked, request, errors)
            expect = replace(general, siblings=siblings)
            reports.append(_report(host, wheel_set(wheel, expect, checked, opened), request.arch, results))
        except UsageError as error:
            errors.append(error)
    return _with_unused(reports, () if errors else request.allow), errors


def verify_environment(host: Host, path: Path, names: Sequence[str], request: Request) -> list[WheelReport]:
    """A report for each named distribution, or for all."""
    system32 = Path(host.variable("SystemRoot") or "C:/Windows", "System32") if host.windows else None
    environment = read_environment(path, system32)
    installed = environment.distributions
    foreign = next(filter(None, (each.foreign_platform for each in installed)), None)
    if foreign and not any(each.machines for each in installed):
        message = f"{path} holds packages for {foreign}, and these checks know only Windows."
        raise UsageError(message, "Give an environment of a Windows Python.")
    known = {each.name.name for each in installed}
    for name in names:
        if canonicalize_name(name) not in known:
            fix = f"{did_you_mean(name, known)}With no name, all distributions are checked."
            raise UsageError(f"{name} is not installed in {path}.", fix)
    wanted = set(map(canonicalize_name, names)) or known
    checked = [each for each in installed if each.name.name in wanted]
    for each in checked:
        host.progress.update(f"reading {each.label}")
        _ = each.binaries
    expect, given = Expectations(allow=request.allow), tuple(map(open_sibling, request.siblings))
    sets = (
        WheelSet(each, expect, given, tuple(other for other in installed if other is not each), environment)
        for each in checked
    )
    return _with_unused([_report(host, wheels, request.arch, []) for wheels in sets], request.allow)


def _siblings(
    host: Host,
    wheel: Distribution,
    checked: Sequence[Distribution],
    request: Request,
    errors: list[RockwheelError],
) -> tuple[tuple[Path, ...], list[Finding | Skipped]]:
    siblings = [each for path in request.siblings for each in (path, *wheels_that_go_with(wheel, path))]
    if request.dependencies_from is None:
        return tuple(siblings), []
    from rockwheel.toolchain.requirements import download_dependencies

    python, platform = audience(wheel)
    at_hand = [*(each.path for each in companions(wheel, checked)), *filter(Path.is_file, siblings)]
    try:
        found, findings = download_dependencies(
            host, wheel.path, python, request.dependencies_from, at_hand=at_hand, platform=platform
        )
    except HostError as error:  # the checks that need no index are still worth their report
        errors.append(error)
        return tuple(siblings), [Skipped("dependencies", error.message)]
    return (*siblings, *found), [*findings]


def _report(host: Host, wheels: WheelSet, arch: str | None, results: list[Finding | Skipped]) -> WheelReport:
    if arch is not None:
        present = all_targets(wheels)  # an SDK may know a target that our table lacks
        targets = parse_arch(host, arch, present).targets
        by_recipe = [] if present else [has for module, has in _recipes() if module in wheels.wheel.packages]
        if by_recipe and not any(by_recipe):
            results.append(Skipped("gpu-targets", "this project's recipe says that it has no GPU code"))
        elif present or by_recipe or not wheels.environment:  # most of an environment has no use for a GPU
            wheels = replace(wheels, expect=replace(wheels.expect, targets=targets))
    return run_checks(wheels, [*results, Skipped("import", "verify runs no code of a wheel")])


@cache
def _recipes() -> list[tuple[str, bool]]:
    """Each one's module, and whether it has GPU code."""
    from rockwheel.config.recipes import load_recipes  # pydantic is slow to import

    return [(recipe.module, recipe.gpu_code) for recipe in load_recipes().values()]


def _with_unused(reports: list[WheelReport], allowances: Sequence[Allowance]) -> list[WheelReport]:
    idle = unused(allowances, (finding for report in reports for finding in report.findings))
    return [replace(report, findings=(*report.findings, *idle)) for report in reports[:1]] + reports[1:]
