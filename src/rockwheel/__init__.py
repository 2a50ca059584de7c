"""Builds PyTorch wheels for ROCm on Windows, and verifies them.

The names in `__all__` are the public API. Everything else may change.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.check_options import parse_allowance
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
    """Check a wheel as `rockwheel verify` does, and return its report.

    `siblings` stands for `--with`, and each text in `allow` is a `CODE:SUBJECT`. The other arguments stand for
    the flags of their names. Raise RockwheelError if the file cannot be read as a wheel, or if `with_deps`
    cannot reach the index.
    """
    # These imports wait until here, since every command imports this module as it starts.
    from rockwheel.system.host import Host
    from rockwheel.system.pip import Index
    from rockwheel.verification.request import Request, verify_wheels

    # One value, given bare, must not be taken for a list of letters.
    paths = [siblings] if isinstance(siblings, str | os.PathLike) else siblings
    request = Request(
        arch=arch,
        siblings=[Path(sibling) for sibling in paths],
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
    """Check an environment as `rockwheel verify --installed` does, and return each distribution's report."""
    from rockwheel.system.host import Host
    from rockwheel.verification.request import Request, verify_environment

    request = Request(arch=arch, allow=_allowances(allow))
    return verify_environment(Host.here(), Path(environment), distributions, request)


def _allowances(texts: Iterable[str]) -> list[Allowance]:
    """Parse one `CODE:SUBJECT` text, or several."""
    return [parse_allowance(text) for text in ([texts] if isinstance(texts, str) else texts)]
