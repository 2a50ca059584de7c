"""No two different DLLs share a name: a process keeps whichever it loads first."""

from collections import defaultdict

from rockwheel.core.findings import Finding, Severity
from rockwheel.formats.pe.exports import Symbol
from rockwheel.formats.pe.image import Linkage
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet, some

_CLASH = "and an import of that name gets whichever was loaded first"


def check(wheels: WheelSet) -> Results:
    copies = defaultdict(list)
    for binary in wheels.binaries:
        if binary.is_library and not binary.is_extension and binary.linkage and not binary.linkage.portable:
            copies[binary.name.lower(), binary.linkage.machine].append(binary)
    imported: dict[str, set[Symbol]] = defaultdict(set)
    for edge in wheels.graph.edges:
        imported[edge.dll.lower()].update(edge.symbols)
    for (name, _), (first, *rest) in copies.items():
        # Copies that are loaded by path do not collide, and the redistributable's builds are compatible.
        collides = name in imported and not is_listed(name, "redistributable")
        if len({wheels.wheel.sha256(binary.path) for binary in (first, *rest)}) > 1:
            message = f"{some([binary.path for binary in (first, *rest)])} differ, {_CLASH}."
            fix = "Ship one of them, or give each a name of its own."
            severity: Severity = "error" if collides else "warning"
            yield Finding("duplicate-dll", severity, first.path, first.name, message, fix)
        elif collides:
            yield from _in_other_distributions(wheels, first, imported[name])


def _in_other_distributions(wheels: WheelSet, own: Binary, needed: set[Symbol]) -> Results:
    assert own.linkage
    for other, path in wheels.neighbours.copies(own.name):
        if other.kind == "folder" or other.sha256(path) == wheels.wheel.sha256(own.path):
            continue
        if not (theirs := other.linkage(path)) or theirs.machine != own.linkage.machine:
            continue
        lacking = sum(symbol not in theirs.exports for symbol in needed)
        both = f"{own.path}{_version(own.linkage)} and {path}{_version(theirs)} of {other.label}"
        message = f"{both} differ, {_CLASH}."
        message += f" That one lacks {lacking} of the symbols that are needed here." if lacking else ""
        fix = "Give this copy a name of its own, as delvewheel does, or use the other's."
        if wheels.environment:
            upgrade = wheels.pip_fix(f"install --upgrade {wheels.wheel.name.name} {other.name.name}")
            fix = UserFix(f"{upgrade} Or use them in separate processes.")
        # What a package depends on is loaded before it.
        fails = lacking and wheels.neighbours.uses(other)
        yield Finding("duplicate-dll", "error" if fails else "warning", own.path, own.name, message, fix)


def _version(linkage: Linkage) -> str:
    return f" ({'.'.join(map(str, linkage.version))})" if linkage.version else ""
