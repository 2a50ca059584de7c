"""Build PyTorch wheels for ROCm on Windows, and verify them.

The names in `__all__` are the public API. Everything else may change.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.allowance import parse_allowance
from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.report import WheelReport

__all__ = ["Finding", "RockwheelError", "Skipped", "WheelReport", "verify", "verify_installed"]


def verify(
    path: str | os.PathLike[str],
    *,
    arch: str | None = None,
    siblings: Iterable[str | os.PathLike[str]] = (),
    with_deps: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    allow: Iterable[str] = (),
) -> WheelReport:
    """Check a wheel as `rockwheel verify` does. `siblings` is `--with`; `allow` holds `CODE:SUBJECT`s.

    Raises RockwheelError if the file cannot be read as a wheel, or `with_deps` cannot reach the index.
    """
    from rockwheel.system.host import Host
    from rockwheel.system.pip import Index
    from rockwheel.verification.request import Request, verify_wheels

    # One value, given bare, must not be taken for a list of letters.
    paths = [siblings] if isinstance(siblings, str | os.PathLike) else siblings
    request = Request(
        arch=arch,
        siblings=[Path(each) for each in paths],
        dependencies_from=Index() if with_deps else None,
        build_dir=Path(build_dir) if build_dir else None,
        allow=_allowances(allow),
    )
    reports, errors = verify_wheels(Host.here(), [Path(path)], request)
    if errors:
        raise errors[0]
    return reports[0]


def verify_installed(
    environment: str | os.PathLike[str],
    *distributions: str,
    arch: str | None = None,
    allow: Iterable[str] = (),
) -> list[WheelReport]:
    """Check what is installed, as `rockwheel verify --installed` does: one report for each distribution."""
    from rockwheel.system.host import Host
    from rockwheel.verification.request import Request, verify_environment

    request = Request(arch=arch, allow=_allowances(allow))
    return verify_environment(Host.here(), Path(environment), distributions, request)


def _allowances(texts: Iterable[str]) -> list[Allowance]:
    return [parse_allowance(text) for text in ([texts] if isinstance(texts, str) else texts)]
