"""Checks a wheel that already exists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheel import parse_name, read_metadata, reading, wheels_in
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.toolchain.requirements import gather_dependencies
from rockwheel.verification.evidence import Evidence
from rockwheel.verification.gpu_code import all_targets
from rockwheel.verification.run_checks import Expectations, gather, judge

_PYTHON_WHEN_ANY = "3.12"


def verify_wheel(
    host: Host,
    wheel: Path,
    *,
    arch: str | None = None,
    siblings: Sequence[Path] = (),
    dependencies_from: Index | None = None,
    build_dir: Path | None = None,
    allow: Sequence[Allowance] = (),
) -> WheelReport:
    if build_dir and not (build_dir / "CMakeCache.txt").is_file():
        raise UsageError(
            f"{build_dir} is not a CMake build folder.",
            "Give scikit-build-core's build-dir. `rockwheel build` makes this check itself: see the wheel's report.",
        )
    siblings = [each for path in siblings for each in (path, *_wheels_that_go_with(wheel, path))]
    failures: list[HostError] = []
    if dependencies_from:
        python, platform = _audience(wheel)
        given = [path for path in siblings if path.is_file()]
        needed = gather_dependencies(
            host, [wheel], python, dependencies_from, at_hand=given, platform=platform, failures=failures
        )
        siblings += needed
    expect = Expectations(
        siblings=tuple(dict.fromkeys(siblings)),
        build_dir=build_dir,
        build_env=host.environment,
        allow=tuple(allow),
    )
    evidence = gather(wheel, expect)
    skipped = [Skipped("dependencies", f"{error.message} {error.fix}") for error in failures]
    if arch is not None:
        present = all_targets(evidence)  # an SDK may know a target that our table lacks
        targets = data.target_table().parse(arch, present).targets
        if not present and _has_no_gpu_code_by_recipe(evidence):
            skipped.append(Skipped("gpu-targets", "this project's recipe says that it has no GPU code"))
        else:
            evidence = replace(evidence, expect=replace(expect, targets=targets))
    report = judge(evidence)
    return replace(
        report, skipped=(*report.skipped, *skipped, Skipped("import", "verify runs no code of a wheel"))
    )


def _has_no_gpu_code_by_recipe(evidence: Evidence) -> bool:
    from rockwheel.config.recipes import load_recipes  # pydantic is slow to import

    recipes = [each for each in load_recipes().values() if evidence.inventory.under(f"{each.module}/")]
    return bool(recipes) and not any(recipe.gpu_code for recipe in recipes)


def _wheels_that_go_with(wheel: Path, folder: Path) -> list[Path]:
    """Of a folder's wheels, what pip could install beside this one: for each other project, the newest that fits."""
    candidates = list(wheels_in(folder)) if folder.is_dir() else []
    if not candidates:
        return []
    python, platform = _audience(wheel)
    version = tuple(map(int, python.split(".")))
    fitting = {
        *cpython_tags(version, [f"cp{python.replace('.', '')}"], platforms=[platform]),
        *compatible_tags(version, platforms=[platform]),
    }
    own = parse_name(wheel)
    pins = {canonicalize_name(each.name): each.specifier for each in read_metadata(wheel).requires}
    chosen = {}
    for path in sorted(candidates, key=lambda path: parse_name(path).version):
        other = parse_name(path)
        pin = pins.get(canonicalize_name(other.name), SpecifierSet())
        if other.name != own.name and other.tags & (fitting | own.tags) and pin.contains(other.version, True):
            chosen[other.name] = path
    return list(chosen.values())


def _audience(wheel: Path) -> tuple[str, str]:
    """A Python version and a platform on which the wheel installs."""
    with reading(wheel):
        tag = min(parse_name(wheel).tags, key=str)
    minor = tag.interpreter[3:]
    exact = tag.abi.startswith("cp") or (minor.isdigit() and int(minor) > int(_PYTHON_WHEN_ANY[2:]))
    return f"3.{minor}" if exact else _PYTHON_WHEN_ANY, "win_amd64" if tag.platform == "any" else tag.platform
