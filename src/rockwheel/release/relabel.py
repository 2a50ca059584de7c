"""Copies a wheel under another version, with no change to its binaries. Promotions and hotfixes use this."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packaging.version import Version

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import labelled_sdk, sortable_suffix
from rockwheel.formats.wheels.packing import Member
from rockwheel.formats.wheels.wheel import installed_path, parse_name, reading
from rockwheel.release.repack import SourceWheel
from rockwheel.release.split_metadata import split_headers

# These files, in the top folder of a package, may spell out its version or the SDK's.
_VERSION_FILES = ("version.py", "_version.py", "__init__.py", "_rocm_init.py")


class Relabelling(Protocol):
    """Says how the versions in a wheel change."""

    def new_version(self, version: str) -> str:
        """Return the wheel's own new version."""

    def edit_requirement(self, requirement: str) -> str:
        """Return the new value of a `Requires-Dist` field."""

    def edit_source(self, source: str) -> str:
        """Return the new text of a Python file that may hold a version."""


def relabel_wheel(wheel: Path, folder: Path, relabelling: Relabelling) -> Path:
    """Write the relabelled wheel into the folder, and return its path."""
    project, version, tags = wheel.name.split("-", 2)
    result = folder / f"{project}-{relabelling.new_version(version)}-{tags}"
    with reading(wheel):
        source = SourceWheel(wheel)
        members = []
        for path, member in source.members(folder).items():
            new_path = _relabel_path(path, relabelling)
            if path == f"{source.dist_info}/METADATA":
                members.append(Member.of(new_path, _relabel_metadata(source.read(path), relabelling)))
            elif installed_path(path).partition("/")[2] in _VERSION_FILES:
                # Latin-1 maps each byte to itself, so the file's own encoding does not matter.
                text = relabelling.edit_source(source.read(path).decode("latin-1"))
                members.append(Member.of(new_path, text.encode("latin-1")))
            else:
                members.append(replace(member, name=new_path))
        source.write(result, members, _relabel_path(source.dist_info, relabelling))
    return result


def _relabel_path(path: str, relabelling: Relabelling) -> str:
    """Change the version in a path that starts with the wheel's `.dist-info` or `.data` folder."""
    version_in_top_folder = r"^([^/-]+-)([^/]+)(?=\.(?:dist-info|data)(?:/|$))"
    return re.sub(version_in_top_folder, lambda match: match[1] + relabelling.new_version(match[2]), path)


def _relabel_metadata(metadata: bytes, relabelling: Relabelling) -> bytes:
    """Change the version and the requirements in METADATA, and leave every other byte alone."""
    headers, description = split_headers(metadata)
    text = headers.decode("latin-1")
    text = _edit_field(text, "Version", relabelling.new_version)
    text = _edit_field(text, "Requires-Dist", relabelling.edit_requirement)
    return text.encode("latin-1") + description


def _edit_field(headers: str, name: str, edit: Callable[[str], str]) -> str:
    """Pass the value of each field with this name through `edit`."""
    return re.sub(rf"(?im)^({name}:[ \t]*)([^\r\n]*\S)", lambda match: match[1] + edit(match[2]), headers)


@dataclass(frozen=True)
class Promotion:
    """Relabels wheels that were built on a release candidate of the SDK as wheels for its release."""

    candidate: str
    """This is the SDK's version before the promotion, such as `7.14.0rc1`."""
    release: str

    def edit_source(self, source: str) -> str:
        """Replace the candidate by the release in any text, both in AMD's spelling and in rockwheel's."""
        candidate_label = re.escape(sortable_suffix(self.candidate).removeprefix("+"))
        release_label = sortable_suffix(self.release).removeprefix("+")
        source = re.sub(rf"{candidate_label}(?!\d)", release_label, source)
        return re.sub(rf"(?<![\d.]){re.escape(self.candidate)}(?!\d)", self.release, source)

    def new_version(self, version: str) -> str:
        return self.edit_source(version) if "rocm" in version else version

    def edit_requirement(self, requirement: str) -> str:
        # Another project's version may equal the SDK's by chance.
        return self.edit_source(requirement) if "rocm" in requirement.lower() else requirement


def find_promotion(wheels: Sequence[Path]) -> Promotion:
    """Return the promotion for the wheels of one candidate. A wheel whose version names no SDK goes along."""
    wheel_by_sdk = {}
    for wheel in wheels:
        sdk = labelled_sdk(parse_name(wheel).version)
        if sdk:
            wheel_by_sdk[sdk] = wheel
    if len(wheel_by_sdk) > 1:
        raise UsageError(
            f"The wheels are for several SDKs: {', '.join(sorted(wheel_by_sdk))}.",
            "Name the wheels of one candidate, as in out/*.rc.1-*.whl.",
        )
    for version in map(Version, wheel_by_sdk):
        if version.pre and version.pre[0] == "rc" and version.dev is None:
            return Promotion(candidate=version.public, release=version.base_version)
    example = next(iter(wheel_by_sdk.values()), wheels[0])
    raise UsageError(
        f"{example.name} is not a release candidate.",
        "Give wheels whose version ends like +rocm7.14.0.rc.1 or +rocm7.14.0rc1.",
    )
