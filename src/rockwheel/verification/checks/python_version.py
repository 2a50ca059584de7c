"""Every extension is built for the Python of the wheel's tag."""

import re
from collections.abc import Set

from packaging.tags import Tag

from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results

_NAME_TAG = re.compile(r"\.cp(\d+t?)-\w+\.pyd$", re.IGNORECASE)
_FIX = "Build it against the Python that the tag names, or correct the tag."


def check(evidence: Evidence) -> Results:
    tags = evidence.inventory.name.tags
    label = ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in tags}))
    versions = {version for tag in tags if (version := _exact_version(tag))}
    libraries = {binary.member.path for binary in evidence.inventory.binaries if binary.is_library}
    mislinked = set()
    for edge in evidence.graph.edges:
        if edge.provider.kind == "python" and edge.importer in libraries:
            # A wheel for many Pythons may hold an extension for each, told apart by name.
            named = _NAME_TAG.search(edge.importer)
            own_versions = {named[1].lower()} if named and not versions else versions
            if not _fits(edge.dll.lower(), own_versions, tags):
                mislinked.add(edge.importer)
                message = f"{edge.importer} links {edge.dll}, and the wheel's tag says {label}."
                yield Finding("wrong-python", "error", edge.importer, edge.dll, message, _FIX)
    for path in sorted(libraries - mislinked):
        named = _NAME_TAG.search(path)
        if named and versions and named[1].lower() not in versions:
            message = f"{path} is named for another Python than {label}, which will not import it."
            yield Finding("wrong-python", "error", path, f"cp{named[1]}", message, _FIX)


def _exact_version(tag: Tag) -> str | None:
    """`312` or `313t`; None for a tag that admits several CPythons, or another interpreter."""
    match = re.fullmatch(r"cp(\d\d+t?)[dmu]*", tag.interpreter if tag.abi == "none" else tag.abi)
    return match[1] if match else None


def _fits(dll: str, versions: Set[str], tags: Set[Tag]) -> bool:
    if dll.startswith("libpypy"):
        return any(tag.interpreter.startswith("pp") for tag in tags)
    stable = {"3t" if abi.endswith("t") else "3" for abi in (*versions, *(tag.abi for tag in tags))}
    return dll in {f"python{version}.dll" for version in (*versions, *stable)}
