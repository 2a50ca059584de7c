"""Build PyTorch wheels for ROCm on Windows, and prove them whole.

The names in `__all__` are the public API. Everything else may change.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.errors import RockwheelError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import WheelReport

__all__ = ["Finding", "RockwheelError", "Skipped", "WheelReport", "verify"]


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

    Raises RockwheelError if the file cannot be read as a wheel.
    """
    from rockwheel.core.allowance import parse_allowance
    from rockwheel.system.host import Host
    from rockwheel.system.pip import Index
    from rockwheel.verification.request import verify_wheel

    # One value, given bare, must not be taken for a list of letters.
    paths = [siblings] if isinstance(siblings, str | os.PathLike) else siblings
    return verify_wheel(
        Host.here(),
        Path(path),
        arch=arch,
        siblings=[Path(each) for each in paths],
        dependencies_from=Index() if with_deps else None,
        build_dir=Path(build_dir) if build_dir else None,
        allow=[parse_allowance(text) for text in ([allow] if isinstance(allow, str) else allow)],
    )
