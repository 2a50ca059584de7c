"""The version of a wheel."""

import re
from datetime import datetime

from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError

TAGGED_WITH_COMMIT = ("dev", "dev-bkc")
_STAMP = re.compile(r"\b\d{14}\b")


def sdk_suffix(sdk_version: str) -> str:
    """`+rocm7.10.0a20251124` for that SDK, or `+devrocm…` for a development one."""
    return f"+{'devrocm' if 'dev' in sdk_version else 'rocm'}{sdk_version.replace('+', '.')}"


def stamped_suffix(sdk_version: str, time: datetime) -> str:
    """`+20260701091700.rocm7.14.0`. PEP 440 sorts by the number first, whatever SDK or commit follows."""
    return f"+{time:%Y%m%d%H%M%S}.{sdk_suffix(sdk_version)[1:]}"


def build_version(base: str, suffix: str, commit: str | None) -> str:
    """`commit`, if given, goes first in the local part, after any time stamp."""
    if commit:
        parts = suffix.lstrip("+").split(".")
        parts.insert(bool(_STAMP.match(parts[0])), f"git{commit[:8]}")
        suffix = "+" + ".".join(filter(None, parts))
    try:
        return str(Version(base + suffix))
    except InvalidVersion:
        raise UsageError(
            f"'{base + suffix}' is not a valid version.",
            "version.txt holds one version, such as 2.14.0a0, and --version-suffix looks like +rocm7.14.0.",
        ) from None


def labelled_sdk(version: Version) -> str | None:
    """`7.14.0rc1` for `2.14.0+rocm7.14.0rc1`."""
    match = re.search(r"rocm(\d+(?:\.\d+)+(?:(?:a|b|rc)\d+)?(?:\.dev\d+)?)(?:\.(.+))?", version.local or "")
    return "+".join(filter(None, match.groups())) if match else None


def age(version: Version) -> tuple[Version, int, Version, Version]:
    """Sorts oldest first. Unlike PEP 440, it puts ROCm 10 after ROCm 7, and rc10 after rc2."""
    stamp = _STAMP.search(version.local or "")  # triton puts its commit first
    return (
        Version(version.public),
        int(stamp[0]) if stamp else 0,
        Version(labelled_sdk(version) or "0"),
        version,
    )
