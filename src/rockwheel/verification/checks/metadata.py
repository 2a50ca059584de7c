"""Checks that a wheel's file name, METADATA and WHEEL agree, and that the licence files which it names are there."""

import posixpath
import re
from collections.abc import Iterator
from itertools import product

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import MAX_METADATA_BYTES, parse_fields
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.wheel_set import Results, WheelSet

_MAX_DOTS_IN_A_TAG = 30  # the combinations of a longer one would take too long to list


def check_metadata_files(wheels: WheelSet) -> Results:
    """Report what an installer would refuse in METADATA or WHEEL. That no longer matters once it is installed."""
    wheel = wheels.wheel
    if wheel.kind != "wheel":
        return
    fix = "Build the wheel again; do not rename it or edit its metadata afterwards."
    for name, faults in (("METADATA", _metadata_faults(wheel)), ("WHEEL", _wheel_file_faults(wheel))):
        for subject, message in faults:
            yield Finding("bad-metadata", "error", f"{wheel.dist_info}/{name}", subject, message, fix)


def check_license_files(wheels: WheelSet) -> Results:
    """Warn about each licence file that METADATA names and that is not in the wheel."""
    wheel = wheels.wheel
    if not wheel.record:  # without a RECORD, an installed distribution's files are not known
        return
    for name in wheel.metadata.fields.get("license-file", ()):
        path = posixpath.normpath(name.replace("\\", "/"))
        # Before metadata 2.4, each backend chose a place of its own, and setuptools dropped the folders.
        in_dist_info = (f"licenses/{path}", f"license_files/{path}", path, posixpath.basename(path))
        places = [path, *(f"{wheel.dist_info}/{place}" for place in in_dist_info)]
        if not any(map(wheel.locate, places)):
            message = f"METADATA names the licence file {name}, which is not in the wheel."
            fix = f"Ship it as {wheel.dist_info}/licenses/{path}, or take it out of license-files."
            file = f"{wheel.dist_info}/METADATA"
            yield Finding("missing-license", "warning", file, name, message, fix, cause="licences")


def _metadata_faults(wheel: Distribution) -> Iterator[tuple[str, str]]:
    """Yield the field and a message for each thing in METADATA that contradicts the file name or is invalid."""
    project, version, metadata = wheel.project, str(wheel.name.version), wheel.metadata
    if canonicalize_name(metadata.name) != project:
        yield "name", f"METADATA names the project '{metadata.name}', and the file name says '{project}'."
    if not _same_version(metadata.version, version):
        yield "version", f"METADATA has version '{metadata.version}', and the file name says '{version}'."
    folder_project, _, folder_version = wheel.dist_info.removesuffix(".dist-info").rpartition("-")
    if canonicalize_name(folder_project) != project or not _same_version(folder_version, version):
        yield "dist-info", f"The folder {wheel.dist_info} does not belong to {project} {version}."
    for specifier in metadata.fields.get("requires-python", ()):
        if _excludes_tagged_python(specifier, wheel):
            yield "requires-python", f"METADATA requires Python {specifier}, which excludes the wheel's tag."
    if metadata.invalid_requires:
        yield "requires-dist", f"pip cannot read the requirement '{metadata.invalid_requires[0]}'."


def _wheel_file_faults(wheel: Distribution) -> Iterator[tuple[str, str]]:
    """Yield the field and a message for each fault of the WHEEL file."""
    path = f"{wheel.dist_info}/WHEEL"
    if path not in wheel.files:
        yield "wheel", "The wheel has no WHEEL file."
        return
    with wheel.reading():
        fields = parse_fields(wheel.read(path, MAX_METADATA_BYTES))
    if not fields.get("wheel-version", ("",))[0].startswith("1."):
        yield "wheel-version", "WHEEL does not give a Wheel-Version of 1.x."
    in_name = sorted(map(str, wheel.name.tags))
    in_file = sorted({tag for line in fields.get("tag", ()) for tag in _expand_tag(line.lower())})
    if in_file != in_name:
        stated = ", ".join(in_file) or "none"
        yield "tag", f"WHEEL has the tags {stated}, and the file name says {', '.join(in_name)}."


def _same_version(one: str, other: str) -> bool:
    return canonicalize_version(one) == canonicalize_version(other)


def _excludes_tagged_python(requires_python: str, wheel: Distribution) -> bool:
    """Return whether the wheel is tagged for exact versions of CPython, and Requires-Python admits none of them."""
    try:
        specifier = SpecifierSet(requires_python)
    except InvalidSpecifier:  # pip passes over it
        return False
    exact_tags = (tag for tag in wheel.name.tags if re.fullmatch(r"cp3\d+t?", tag.abi))
    minors = [tag.interpreter[3:] for tag in exact_tags if tag.interpreter[3:].isdecimal()]
    # Either an early or a late patch release will do.
    releases = [f"3.{minor}.{patch}" for minor in minors for patch in (0, 99)]
    return bool(releases) and not any(specifier.contains(release, prereleases=True) for release in releases)


def _expand_tag(line: str) -> list[str]:
    """Spell out a compressed tag, so that `py2.py3-none-any` gives two. A malformed one comes back as it is."""
    if line.count("-") != 2 or line.count(".") > _MAX_DOTS_IN_A_TAG:
        return [line]
    choices = [part.split(".") for part in line.split("-")]
    return ["-".join(parts) for parts in product(*choices)]
