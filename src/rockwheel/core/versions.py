"""The version of a wheel."""

from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError

TAGGED_WITH_COMMIT = ("dev", "dev-bkc")


def sdk_suffix(sdk_version: str) -> str:
    """`+rocm7.10.0a20251124` for that SDK, or `+devrocm…` for a development one."""
    return f"+{'devrocm' if 'dev' in sdk_version else 'rocm'}{sdk_version.replace('+', '.')}"


def build_version(base: str, suffix: str, commit: str | None) -> str:
    """`commit`, if given, goes first in the local part."""
    if commit:
        suffix = "+" + ".".join(filter(None, (f"git{commit[:8]}", suffix.lstrip("+"))))
    try:
        return str(Version(base + suffix))
    except InvalidVersion:
        raise UsageError(
            f"'{base + suffix}' is not a valid version.",
            "version.txt holds one version, such as 2.14.0a0, and --version-suffix looks like +rocm7.14.0.",
        ) from None
