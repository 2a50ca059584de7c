"""Spells the versions of wheels so that a later build wins an upgrade, and reads them back.

PEP 440 compares the parts of a local label one by one: numbers as numbers, words as text, and any number
above any word. AMD's `+rocm7.14.0rc1` therefore sorts `rc10` below `rc2`, and `rocm10` below `rocm7`.
rockwheel gives each number a part of its own, and still starts with `+rocm`, which many tools look for.
"""

import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError

# As text, these sort in the order of PEP 440's phases: 0dev, a, b, rc, stable.
_DEVELOPMENT, _STABLE = "0dev", "stable"
_TIME_STAMP = re.compile(r"\b\d{14}\b")
_TIME_OR_COMMIT = re.compile(r"\b(?:\d{14}|git[0-9a-f]{7,})\b")
# A user's recipe may let PyTorch append the build number a second time.
_BUILD_NUMBER = re.compile(r"(?:[.+]post(?:9\.(\d\d+)|(\d+)))+$")
_SDK_LABEL = re.compile(
    r"""rocmv?(?P<release>\d+(?:\.\d+(?!dev))+)
    (?:\.?(?P<phase>a|b|rc)\.?(?P<serial>\d+) | \.stable)?
    (?:\.0?dev\.?(?P<dev>\d+))?
    (?:\.\d{14}\.git[0-9a-f]+)?
    (?:\.(?P<local>.+))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Commit:
    """The commit that a development build names in its version."""

    hash: str
    time: int
    """The committer's time, in seconds since 1970."""

    @property
    def name(self) -> str:
        return f"git{self.hash[:8]}"

    @property
    def sortable_name(self) -> str:
        """Return a name such as `20260701091700.git1a2b3c4d`, which is higher for a later commit."""
        return f"{time_stamp(datetime.fromtimestamp(self.time, timezone.utc))}.{self.name}"


def time_stamp(time: datetime) -> str:
    """Return a time as the 14 digits that a label uses for it."""
    return f"{time:%Y%m%d%H%M%S}"


def amd_suffix(sdk_version: str) -> str:
    """Return AMD's suffix for an SDK: `+rocm7.14.0rc1`, or `+devrocm…` for a development SDK."""
    word = "devrocm" if "dev" in sdk_version else "rocm"
    return f"+{word}{sdk_version.replace('+', '.')}"


def sortable_suffix(sdk_version: str, commit: Commit | None = None) -> str:
    """Return rockwheel's suffix for an SDK, such as `+rocm7.14.0.rc.1` or `+rocm7.14.0.stable`."""
    sdk = _parse(sdk_version)
    # `rocmv10` sorts above `rocm9`, because letters come after digits.
    parts = [f"{'rocm' if sdk.major < 10 else 'rocmv'}{sdk.major}.{sdk.minor}.{sdk.micro}"]
    parts += map(str, sdk.release[3:])
    if sdk.pre:
        parts += map(str, sdk.pre)
    if sdk.dev is not None:
        parts += [_DEVELOPMENT, str(sdk.dev)]
    if not sdk.is_prerelease:
        parts.append(_STABLE)
    if commit:
        parts.append(commit.sortable_name)
    if sdk.local:  # This may be a hash, so it comes after every part that has an order.
        parts.append(sdk.local)
    return "+" + ".".join(parts)


def stamped_suffix(sdk_version: str, time: datetime) -> str:
    """Return a night's suffix, such as `+20260701091700.rocm7.14.0`, which sorts by time on any SDK."""
    return f"+{time_stamp(time)}.{amd_suffix(sdk_version)[1:]}"


def is_stamped(suffix: str) -> bool:
    """Return whether a suffix starts with a time, as a pinned plan's does."""
    return bool(_TIME_STAMP.match(suffix.lstrip("+")))


def compose_version(
    base: str,
    sdk_version: str,
    *,
    suffix: str | None = None,
    commit: Commit | None = None,
    build_number: int = 1,
    amd_labels: bool = False,
) -> str:
    """Return a wheel's version. The user's `suffix`, if there is one, takes the place of the SDK's."""
    if suffix or amd_labels:
        suffix = suffix or amd_suffix(sdk_version)
        if commit:
            suffix = _with_commit(suffix, commit, amd_labels)
    else:
        suffix = sortable_suffix(sdk_version, commit)
    version = _parse(base + suffix)
    return str(with_build_number(version, build_number) if build_number > 1 else version)


def extension_suffix(sdk_suffix: str, torch_version: str | None) -> str:
    """Return an extension's suffix: that of its SDK, with the torch that it is built against before it.

    `+rocm7.14.0.stable` becomes `+torch2.14.rocm7.14.0.stable`. Whatever else tells two builds of torch for
    one SDK apart follows `torch2.14`, and is spelled so that the later one sorts higher.
    """
    public, plus, sdk_label = sdk_suffix.partition("+")
    if not (torch_version and plus):
        return sdk_suffix
    torch = Version(torch_version)
    parts = [f"torch{torch.major}.{torch.minor}"]
    if torch.micro:
        parts.append(str(torch.micro))
    # As words, `a`, `b`, `dev` and `rc` sort below `rocm`, and `t` and `v` above it.
    if torch.pre and torch.pre != ("a", 0):  # Every build from PyTorch's own tree is an `a0`.
        parts += map(str, torch.pre)
    if torch.dev is not None:
        parts += ["dev", str(torch.dev)]
    if stamp := _TIME_STAMP.search(torch.local or ""):
        parts += ["t", stamp[0]]
    if build_number(torch) > 1:
        parts += ["v", str(build_number(torch))]
    return f"{public}+{'.'.join([*parts, sdk_label])}"


def with_suffix(version: str, suffix: str) -> str:
    """Return a version with this suffix in place of any local label of its own."""
    return str(_parse(_parse(version).public + suffix))


def _with_commit(suffix: str, commit: Commit, amd_labels: bool) -> str:
    """Put the commit at the start of a suffix, or after its time if it starts with one."""
    parts = suffix.lstrip("+").split(".")
    if is_stamped(suffix):
        parts.insert(1, commit.name)
    else:
        parts.insert(0, commit.name if amd_labels else commit.sortable_name)
    return "+" + ".".join(filter(None, parts))


def _parse(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UsageError(
            f"'{text}' is not a valid version.",
            "version.txt holds one version, such as 2.14.0a0, and --version-suffix looks like +rocm7.14.0.",
        ) from None


def build_number(version: Version) -> int:
    """Return the `--pytorch-build-number` that a version was built with."""
    match = _BUILD_NUMBER.search(str(version))
    return int(match[1] or match[2]) if match else 1


def with_build_number(version: Version, number: int) -> Version:
    """Return the version of that build: PyTorch's `.postN` from the second on, and nothing for the first."""
    first_build = _BUILD_NUMBER.sub("", str(version))
    if number <= 1:
        return Version(first_build)
    if number >= 10 and version.local:  # In a local label, `post10` would sort below `post2`.
        return Version(f"{first_build}.post9.{number}")
    return Version(f"{first_build}.post{number}")


def labelled_sdk(version: Version) -> str | None:
    """Return the SDK's version that a wheel's version names, in AMD's spelling or in rockwheel's."""
    match = _SDK_LABEL.search(with_build_number(version, 1).local or "")
    if not match:
        return None
    sdk = match["release"]
    if match["phase"]:
        sdk += match["phase"] + match["serial"]
    if match["dev"]:
        sdk += f".dev{match['dev']}"
    return f"{sdk}+{match['local']}" if match["local"] else sdk


def is_release(version: Version) -> bool:
    """Return whether this is a project's final version, built on a final SDK, with no time or commit."""
    sdk = labelled_sdk(version)
    if sdk is None or version.is_prerelease or Version(sdk).is_prerelease:
        return False
    return not _TIME_OR_COMMIT.search(version.local or "")


class Age(NamedTuple):
    """The parts of a version that say when it was built. A commit's hash is not among them."""

    public_version: Version
    time_stamp: int
    sdk: Version
    build_number: int


def age_without_hash(version: Version) -> Age:
    """Return a key that sorts versions oldest first, and is equal for those that differ only in a hash."""
    stamp = _TIME_STAMP.search(version.local or "")
    sdk = Version(labelled_sdk(version) or "0")
    return Age(
        Version(version.public), int(stamp[0]) if stamp else 0, Version(sdk.public), build_number(version)
    )


def age(version: Version) -> tuple[Age, Version]:
    """Return a key that sorts versions oldest first, even those in AMD's spelling that PEP 440 misorders."""
    return age_without_hash(version), version
