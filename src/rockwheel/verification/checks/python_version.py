"""Every extension is built, and named, for the Python of the wheel's tag."""

import posixpath
import re
from collections.abc import Set

from packaging.tags import Tag

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES
from rockwheel.verification.distributions.markers import tagged_minors
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.wheel_set import Results, WheelSet

_NAME_TAG = re.compile(r"\.cp(\d+t?)-(\w+)\.pyd$", re.IGNORECASE)
_UNIX_EXTENSION = re.compile(r"\.(?:cpython-[^/.]+|abi3)\.so$")
_OTHER_PYTHONS = ("pypy", "graalpy")
_FIX = "Build it against the Python that the tag names, or correct the tag."


def check(wheels: WheelSet) -> Results:
    tags = wheels.wheel.name.tags
    if not tags:  # installed by another tool than pip, from no wheel
        return
    label = ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in tags}))
    versions = {version for tag in tags if (version := _exact_version(tag))}
    libraries = {binary.path for binary in wheels.binaries if binary.is_library}
    mislinked = set()
    for edge in wheels.graph.edges:
        # An extension must use the running Python, even if the wheel brings another.
        is_python = is_listed(edge.dll, "python") and edge.importer.lower().endswith(".pyd")
        if (is_python or edge.provider.kind == "python") and edge.importer in libraries:
            # A wheel for many Pythons may hold an extension for each, told apart by name.
            named = _NAME_TAG.search(edge.importer)
            own_versions = {named[1].lower()} if named and not versions else versions
            if not _fits(edge.dll.lower(), own_versions, tags):
                mislinked.add(edge.importer)
                message = f"{edge.importer} links {edge.dll}, and the wheel's tag says {label}."
                yield Finding("wrong-python", "error", edge.importer, edge.dll, message, _FIX)
    imported = {edge.provider.name for edge in wheels.graph.edges}
    for binary in wheels.binaries:
        if binary.is_extension and binary.linkage and (path := binary.path) not in mislinked:
            yield from _misnamed(wheels, path, binary.linkage.machine, versions, path in imported)
    if not any(binary.is_extension for binary in wheels.binaries) and wheels.wheel.machines:
        for path in filter(_UNIX_EXTENSION.search, wheels.wheel.files):
            message = f"{path} is named for Linux or macOS, so Python on Windows does not see it."
            yield Finding("wrong-python", "error", path, ".so", message, "Give it the suffix .pyd.")
    yield from _installed_for_another(wheels, versions, label)


def _misnamed(wheels: WheelSet, path: str, machine: str, versions: Set[str], is_imported: bool) -> Results:
    stem, _, suffix = posixpath.basename(path).partition(".")
    plain = posixpath.join(posixpath.dirname(path), f"{stem}.pyd")
    named, rename = _NAME_TAG.search(path), f"Name it {stem}.pyd."
    fits = PLATFORM_MACHINES.get(named[2].lower()) == machine if named else suffix.startswith(_OTHER_PYTHONS)
    if named and versions and named[1].lower() not in versions:
        message = f"{path} is named for another Python than the wheel's, which will not import it."
        yield Finding("wrong-python", "error", path, f"cp{named[1]}", message, _FIX)
    elif plain in wheels.wheel.files or is_imported:
        return
    elif named and any(tag.abi.startswith("abi3") for tag in wheels.wheel.name.tags):
        message = f"{path} is named for one Python, and the wheel's abi3 tag promises every later one too."
        yield Finding("wrong-python", "error", path, f"cp{named[1]}", message, f"{rename} Or drop that tag.")
    elif not fits:
        message = f"{path} has a suffix that no Python for {machine} looks for, so it cannot be imported."
        yield Finding("wrong-python", "error", path, f".{suffix}", message, rename)


def _installed_for_another(wheels: WheelSet, versions: Set[str], label: str) -> Results:
    python = wheels.environment.python if wheels.environment else None
    if python and wheels.wheel.machines:
        minors, minor = tagged_minors(wheels.wheel), int(python[2:])
        if minors and (minor not in minors if versions else minor < minors[0]):
            message = f"{wheels.wheel.label} is for {label}, and this environment has Python {python}."
            yield Finding("wrong-python", "error", wheels.wheel.dist_info, label, message, wheels.reinstall())


def _exact_version(tag: Tag) -> str | None:
    """`312` or `313t`; None for a tag that admits several CPythons, or another interpreter."""
    match = re.fullmatch(r"cp(\d\d+t?)[dmu]*", tag.interpreter if tag.abi == "none" else tag.abi)
    return match[1] if match else None


def _fits(dll: str, versions: Set[str], tags: Set[Tag]) -> bool:
    if dll.startswith("libpypy"):
        return any(tag.interpreter.startswith("pp") for tag in tags)
    stable = {"3t" if abi.endswith("t") else "3" for abi in (*versions, *(tag.abi for tag in tags))}
    return dll in {f"python{version}.dll" for version in (*versions, *stable)}
