"""Carries out `rockwheel verify`: it checks wheels that already exist, or an environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.environment import read_environment
from rockwheel.verification.distributions.markers import audience
from rockwheel.verification.distributions.neighbours import companions, wheels_that_go_with
from rockwheel.verification.gpu.code import all_targets, recipe_of
from rockwheel.verification.run_checks import open_sibling, read_wheel, run_checks, wheel_set
from rockwheel.verification.wheel_set import Expectations, WheelSet


@dataclass(frozen=True)
class Request:
    """A request holds the options of `rockwheel verify`."""

    arch: str | None = None
    siblings: Sequence[Path] = ()
    """These are the wheels and folders of `--with`."""
    dependencies_from: Index | None = None
    """`--with-deps` downloads from this index. It is None without that option."""
    build_dir: Path | None = None
    allow: Sequence[Allowance] = ()


@dataclass
class _Siblings:
    """This lists the paths that are there at run time for one wheel, and what went wrong in fetching them."""

    paths: list[Path]
    results: list[Finding | Skipped] = field(default_factory=list)
    error: HostError | None = None


def verify_wheels(
    host: Host, paths: Sequence[Path], request: Request
) -> tuple[list[WheelReport], list[RockwheelError]]:
    """Return the wheels' reports, and an error for each file that cannot be read.

    The errors are returned and not raised, so that one bad file does not hide the results for the others.
    """
    if request.build_dir and not (request.build_dir / "CMakeCache.txt").is_file():
        raise UsageError(
            f"{request.build_dir} is not a CMake build folder.",
            "Give scikit-build-core's build-dir. `rockwheel build` makes this check itself: see the wheel's report.",
        )
    errors: list[RockwheelError] = []
    checked = []
    for path in paths:
        try:
            checked.append(read_wheel(path))
        except UsageError as error:
            errors.append(error)

    common = Expectations(build_dir=request.build_dir, build_env=host.environment, allow=request.allow)
    open_once = cache(open_sibling)
    reports = []
    for wheel in checked:
        try:
            siblings = _gather_siblings(host, wheel, checked, request)
            if siblings.error:
                errors.append(siblings.error)
            wheels = wheel_set(wheel, replace(common, siblings=tuple(siblings.paths)), checked, open_once)
            reports.append(_report(host, wheels, request.arch, siblings.results))
        except UsageError as error:
            errors.append(error)
    if not errors:  # otherwise an allowance may be meant for the file that could not be read
        reports = _with_unused_allowances(reports, request.allow)
    return reports, errors


def verify_environment(host: Host, path: Path, names: Sequence[str], request: Request) -> list[WheelReport]:
    """Return a report for each named distribution of an environment, or for all of them if none is named."""
    system32 = Path(host.variable("SystemRoot") or "C:/Windows", "System32") if host.windows else None
    environment = read_environment(path, system32)
    installed = environment.distributions
    _require_windows_packages(path, installed)
    checked = _select(path, installed, names)
    # All are read before any is checked, since the loader asks which of its neighbours are checked too.
    for distribution in checked:
        host.progress.update(f"reading {distribution.label}")
        distribution.scan()

    given = tuple(map(open_sibling, request.siblings))
    reports = []
    for distribution in checked:
        together = tuple(other for other in installed if other is not distribution)
        wheels = WheelSet(distribution, Expectations(allow=request.allow), given, together, environment)
        reports.append(_report(host, wheels, request.arch))
    return _with_unused_allowances(reports, request.allow)


def _require_windows_packages(path: Path, installed: Sequence[Distribution]) -> None:
    """Raise UsageError if the environment has binaries for another system, and none for Windows."""
    if any(distribution.machines for distribution in installed):
        return
    for distribution in installed:
        if platform := distribution.foreign_platform:
            message = f"{path} holds packages for {platform}, and these checks know only Windows."
            raise UsageError(message, "Give an environment of a Windows Python.")


def _select(path: Path, installed: Sequence[Distribution], names: Sequence[str]) -> list[Distribution]:
    """Return the distributions with these names, or all of them. A name that is not installed is an error."""
    projects = {distribution.project for distribution in installed}
    for name in names:
        if canonicalize_name(name) not in projects:
            fix = f"{did_you_mean(name, projects)}With no name, all distributions are checked."
            raise UsageError(f"{name} is not installed in {path}.", fix)
    wanted = set(map(canonicalize_name, names)) or projects
    return [distribution for distribution in installed if distribution.project in wanted]


def _gather_siblings(
    host: Host, wheel: Distribution, checked: Sequence[Distribution], request: Request
) -> _Siblings:
    """Collect what `--with` names, the fitting wheels in its folders, and what `--with-deps` downloads."""
    paths = []
    for path in request.siblings:
        paths += [path, *wheels_that_go_with(wheel, path)]
    if request.dependencies_from is None:
        return _Siblings(paths)
    from rockwheel.toolchain.requirements import download_dependencies  # it is slow to import

    python, platform = audience(wheel)
    at_hand = [*(other.path for other in companions(wheel, checked)), *filter(Path.is_file, paths)]
    try:
        downloaded, findings = download_dependencies(
            host, wheel.path, python, request.dependencies_from, at_hand=at_hand, platform=platform
        )
    except HostError as error:  # the checks that need no index are still worth their report
        return _Siblings(paths, [Skipped("dependencies", error.message)], error)
    return _Siblings([*paths, *downloaded], list(findings))


def _report(
    host: Host, wheels: WheelSet, arch: str | None, earlier_results: Sequence[Finding | Skipped] = ()
) -> WheelReport:
    """Run the checks. The targets of `--arch` are demanded only of a distribution that should have GPU code."""
    results = list(earlier_results)
    if arch is not None:
        present = all_targets(wheels)
        targets = parse_arch(host, arch, present).targets  # the wheel may have a target that our table lacks
        recipe = None if present else recipe_of(wheels.wheel)
        if recipe and not recipe.gpu_code:
            results.append(Skipped("gpu-targets", "this project's recipe says that it has no GPU code"))
        elif present or recipe or not wheels.environment:  # most of an environment has no use for a GPU
            wheels = replace(wheels, expect=replace(wheels.expect, targets=targets))
    return run_checks(wheels, [*results, Skipped("import", "verify runs no code of a wheel")])


def _with_unused_allowances(reports: list[WheelReport], allowances: Sequence[Allowance]) -> list[WheelReport]:
    """Add a warning to the first report for each allowance that covers no finding in any report."""
    if not reports:
        return reports
    first, *others = reports
    warnings = unused(allowances, (finding for report in reports for finding in report.findings))
    return [replace(first, findings=(*first.findings, *warnings)), *others]
