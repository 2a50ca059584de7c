"""The file name, METADATA, WHEEL and `_rocm_init.py` agree."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import InvalidVersion

from rockwheel.core.findings import Finding
from rockwheel.formats.sources.rocm_init import RocmInit
from rockwheel.formats.wheels.wheel import MAX_METADATA_BYTES, parse_fields
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import requirements
from rockwheel.verification.wheel_set import Results, WheelSet

_REBUILD = "Build the wheel again; do not rename it or edit its metadata afterwards."
_ONE_SDK = "Take the version, the rocm requirement and _rocm_init.py from one SDK."


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    files = (
        [(wheel.rocm_init.path, _rocm_faults(wheel, wheel.rocm_init), _ONE_SDK)] if wheel.rocm_init else []
    )
    if wheel.kind == "wheel":  # what pip would refuse no longer matters once it is installed
        files[:0] = [
            (f"{wheel.dist_info}/METADATA", _metadata_faults(wheel), _REBUILD),
            (f"{wheel.dist_info}/WHEEL", _wheel_faults(wheel), _REBUILD),
        ]
    for file, faults, fix in files:
        yield from (Finding("bad-metadata", "error", file, subject, text, fix) for subject, text in faults)


def _same_version(one: str, other: str) -> bool:
    return canonicalize_version(one) == canonicalize_version(other)


def _metadata_faults(wheel: Distribution) -> Iterator[tuple[str, str]]:
    name, version, metadata = wheel.name.name, str(wheel.name.version), wheel.metadata
    if canonicalize_name(metadata.name) != name:
        yield "name", f"METADATA names the project '{metadata.name}', and the file name says '{name}'."
    if not _same_version(metadata.version, version):
        yield "version", f"METADATA has version '{metadata.version}', and the file name says '{version}'."
    folder_name, _, folder_version = wheel.dist_info.removesuffix(".dist-info").rpartition("-")
    if canonicalize_name(folder_name) != name or not _same_version(folder_version, version):
        yield "dist-info", f"The folder {wheel.dist_info} does not belong to {name} {version}."
    for text in metadata.fields.get("requires-python", ()):
        exact = {tag.interpreter[3:] for tag in wheel.name.tags if re.fullmatch(r"cp3\d+t?", tag.abi)}
        if exact and not any(_admits(text, f"3.{minor}.{patch}") for minor in exact for patch in (0, 99)):
            yield "requires-python", f"METADATA requires Python {text}, which excludes the wheel's tag."
    if metadata.invalid_requires:
        yield "requires-dist", f"pip cannot read the requirement '{metadata.invalid_requires[0]}'."


def _wheel_faults(wheel: Distribution) -> Iterator[tuple[str, str]]:
    path = f"{wheel.dist_info}/WHEEL"
    if path not in wheel.files:
        yield "wheel", "The wheel has no WHEEL file."
        return
    with wheel.reading():
        fields = parse_fields(wheel.read(path, MAX_METADATA_BYTES))
    if not fields.get("wheel-version", ("",))[0].startswith("1."):
        yield "wheel-version", "WHEEL does not give a Wheel-Version of 1.x."
    named = {str(tag) for tag in wheel.name.tags}
    stated = {tag for line in fields.get("tag", ()) for tag in _expand(line.lower())}
    if stated != named:
        said = ", ".join(sorted(stated)) or "none"
        yield "tag", f"WHEEL has the tags {said}, and the file name says {', '.join(sorted(named))}."


def _expand(line: str) -> list[str]:
    if line.count("-") != 2 or line.count(".") > 30:
        return [line]
    return [*map("-".join, product(*(part.split(".") for part in line.split("-"))))]


def _rocm_faults(wheel: Distribution, init: RocmInit) -> Iterator[tuple[str, str]]:
    if init.fault:
        yield "rocm-init", f"{init.path} {init.fault}."
    sdks = [it for it, extra in requirements(wheel) if canonicalize_name(it.name) == "rocm" and not extra]
    if not sdks and wheel.kind != "folder":
        yield "rocm-requirement", f"{init.path} loads the ROCm SDK, and METADATA does not require rocm."
    if init.version is None:
        return
    expects = f"{init.path} expects ROCm {init.version}"
    for sdk in sdks:
        if "*" in init.version:
            pins = (clause.version for clause in sdk.specifier if clause.operator == "==")
            agrees = all("*" in pin or fnmatchcase(pin, init.version) for pin in pins)
        else:
            agrees = _admits(str(sdk.specifier), init.version)
        if not agrees:
            yield "rocm-version", f"{expects}, and METADATA requires {sdk}."
    labelled = re.search(r"rocm(\d+(?:\.\d+){1,2})", wheel.name.version.local or "")
    expected = re.match(r"\d+(?:\.\d+){0,2}", init.version)
    if labelled and expected:
        parts = zip(labelled[1].split("."), expected[0].split("."), strict=False)
        if any(one != other for one, other in parts):
            yield "version-label", f"{expects}, and the wheel's version is {wheel.name.version}."


def _admits(specifier: str, version: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except InvalidVersion:
        return False
    except InvalidSpecifier:  # pip passes over it
        return True
