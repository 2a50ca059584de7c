"""Checks a wheel that already exists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rockwheel import data
from rockwheel.checks.gate import Expectations, check_wheel
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.formats.wheel import parse_name, reading
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.toolchain.dependencies import gather_dependencies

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
        raise UsageError(f"{build_dir} is not a CMake build folder.", "Give scikit-build-core's build-dir.")
    targets = data.target_table().parse(arch).targets if arch is not None else ()
    failures: list[HostError] = []
    if dependencies_from:
        python, platform = _audience(wheel)
        given = [path for path in siblings if path.is_file()]
        needed = gather_dependencies(
            host, [wheel], python, dependencies_from, at_hand=given, platform=platform, failures=failures
        )
        siblings = list(dict.fromkeys([*siblings, *needed]))
    expect = Expectations(
        targets=targets,
        siblings=tuple(siblings),
        build_dir=build_dir,
        build_env=host.environment,
        allow=tuple(allow),
    )
    report = check_wheel(wheel, expect)
    skipped = [Skipped("dependencies", f"{error.message} {error.fix}") for error in failures]
    return replace(
        report, skipped=(*report.skipped, *skipped, Skipped("import", "verify runs no code of a wheel"))
    )


def _audience(wheel: Path) -> tuple[str, str]:
    """A Python version and a platform on which the wheel installs."""
    with reading(wheel):
        tag = min(parse_name(wheel).tags, key=str)
    minor = tag.interpreter[3:]
    exact = tag.abi.startswith("cp") or (minor.isdigit() and int(minor) > int(_PYTHON_WHEN_ANY[2:]))
    return f"3.{minor}" if exact else _PYTHON_WHEN_ANY, "win_amd64" if tag.platform == "any" else tag.platform
