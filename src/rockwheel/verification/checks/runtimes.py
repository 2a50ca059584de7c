"""Checks the shared libraries that a whole process has only one of, and those that not every Windows has."""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from rockwheel.core.findings import Finding, Severity
from rockwheel.formats.pe.linkage import Linkage, Symbol
from rockwheel.verification.distributions.scan import Binary, is_program
from rockwheel.verification.loading.import_graph import Edge
from rockwheel.verification.loading.known_dlls import group_of, is_listed, matches
from rockwheel.verification.wheel_set import INSTALL_CPP_RUNTIME, Results, UserFix, WheelSet, short_list

_CONSTEXPR_MUTEX_TOOLSET = (14, 40)
_MUTEX_FUNCTIONS = {
    "_Mtx_lock",
    "_Mtx_trylock",
    "_Cnd_wait",
    "_Cnd_timedwait",
    "_Cnd_broadcast",
    "_Cnd_signal",
}
_FIRST_ONE_WINS = "and an import of that name gets whichever was loaded first"


class _RuntimeCopy(NamedTuple):
    """This is a copy of the C++ runtime that a process might load, with the fix in case it is too old."""

    place: str
    linkage: Linkage
    fix: str


def check_debug_runtime(wheels: WheelSet) -> Results:
    """Report each binary that needs a runtime which only Visual Studio installs."""
    for edge in wheels.graph.edges:
        if is_listed(edge.dll, "debug"):
            message = f"{edge.importer} needs {edge.dll}, a debug runtime that may not be redistributed."
            fix = "Build it in Release mode, with /MD in place of /MDd."
            yield wheels.graph.finding(edge, "debug-runtime", "error", message, fix)


def check_windows_version(wheels: WheelSet) -> Results:
    """Warn if a binary needs a system DLL that some supported releases of Windows lack."""
    for edge in wheels.graph.edges:
        release = group_of(edge.dll, "first-windows")
        if release and edge.provider.kind == "windows" and not edge.delayed:
            message = f"{edge.importer} imports {edge.dll}, which came with {release}. Windows Server 2019 lacks it."
            fix = "Delay-load it, or say in the docs which Windows is needed."
            if wheels.environment:
                fix = UserFix(f"Use {release} or later.")
            yield wheels.graph.finding(edge, "newer-windows", "warning", message, fix)


def check_cpp_runtime_version(wheels: WheelSet) -> Results:
    """Warn if code that uses a mutex may meet a C++ runtime that is too old for it.

    From toolset 14.40 the compiler initialises a std::mutex, and an older msvcp140.dll crashes on that.
    """
    for edge in wheels.graph.edges:
        importer = wheels.graph.nodes[edge.importer]
        if importer.linker < _CONSTEXPR_MUTEX_TOOLSET or not matches(edge.dll, ["msvcp140*"]):
            continue
        if _MUTEX_FUNCTIONS.isdisjoint(edge.symbols):
            continue
        for copy in _runtime_copies(wheels, edge):
            version = copy.linkage.version or copy.linkage.linker
            if copy.linkage.machine == importer.machine and version < _CONSTEXPR_MUTEX_TOOLSET:
                message = (
                    f"{edge.importer} was linked by toolset {_dotted(importer.linker)}, and {copy.place} is "
                    f"version {_dotted(version[:2])}. If that is loaded first, the import fails with WinError 1114."
                )
                yield wheels.graph.finding(edge, "outdated-runtime", "warning", message, copy.fix)
                break


def check_one_openmp(wheels: WheelSet) -> Results:
    """Warn if a process would get two OpenMP runtimes. They abort it, or fight over the cores."""
    own_users = _openmp_users(wheels)
    if not own_users:
        return
    own_makers = {group_of(dll, "openmp") for dll in own_users}
    other_users: dict[str, set[str]] = {}
    for other in wheels.others:
        if other.kind == "folder":
            continue
        for dll in other.dlls_in_use:
            maker = group_of(dll, "openmp")
            if maker and maker not in own_makers:
                other_users.setdefault(dll, {other.label})
    users = own_users | other_users
    if len(users) == 1:
        return
    uses = "; ".join(f"{dll} by {short_list(sorted(users[dll]))}" for dll in sorted(users))
    message = f"{len(users)} OpenMP runtimes are imported: {uses}."
    fix = "Link every binary against the same OpenMP runtime."
    if wheels.environment and other_users:
        fix = UserFix("If a program stops with `OMP: Error #15`, use these packages in separate processes.")
    first_user = min(own_users[min(own_users)])
    yield Finding("multiple-openmp", "warning", first_user, "openmp", message, fix)


def check_duplicate_dlls(wheels: WheelSet) -> Results:
    """Report two different DLLs of one name, in the wheel or in two distributions. A process keeps only one."""
    copies = defaultdict(list)
    for binary in wheels.binaries:
        if binary.is_library and not binary.is_extension and binary.linkage and not binary.linkage.portable:
            copies[binary.name.lower(), binary.linkage.machine].append(binary)
    imported_symbols: dict[str, set[Symbol]] = defaultdict(set)
    for edge in wheels.graph.edges:
        imported_symbols[edge.dll.lower()].update(edge.symbols)

    for (name, _machine), binaries in copies.items():
        first = binaries[0]
        # Copies that are loaded by path do not collide, and the redistributable's builds are compatible.
        collides = name in imported_symbols and not is_listed(name, "redistributable")
        if len({wheels.wheel.sha256(binary.path) for binary in binaries}) > 1:
            message = f"{short_list([binary.path for binary in binaries])} differ, {_FIRST_ONE_WINS}."
            fix = "Ship one of them, or give each a name of its own."
            severity: Severity = "error" if collides else "warning"
            yield Finding("duplicate-dll", severity, first.path, first.name, message, fix)
        elif collides:
            yield from _duplicates_in_other_distributions(wheels, first, imported_symbols[name])


def _runtime_copies(wheels: WheelSet, edge: Edge) -> Iterator[_RuntimeCopy]:
    """Yield the machine's own copy of the imported runtime, and each copy that a distribution ships."""
    if edge.provider.kind == "windows" and edge.provider.name:
        yield _RuntimeCopy(edge.provider.name, wheels.graph.nodes[edge.provider.name], INSTALL_CPP_RUNTIME)
    for owner in wheels.all:
        for path in owner.named(edge.dll):
            linkage = owner.linkage(path)
            if linkage is None:
                continue
            fix = "Ship the copy that comes with the toolset, or none."
            if wheels.environment:
                fix = wheels.pip_fix(f"install --upgrade {owner.project}")
            yield _RuntimeCopy(path if owner is wheels.wheel else f"{path} of {owner.label}", linkage, fix)


def _openmp_users(wheels: WheelSet) -> dict[str, set[str]]:
    """Map each OpenMP runtime that the wheel brings into Python's process to the binaries that use it."""
    users = defaultdict(set)
    for edge in wheels.graph.edges:
        if group_of(edge.dll, "openmp") and not edge.forwarded and not is_program(edge.importer):
            users[edge.dll.lower()].add(edge.importer)
    if users:
        return dict(users)
    # A runtime that is shipped and never imported is loaded by name.
    for binary in wheels.binaries:
        if group_of(binary.name, "openmp"):
            return {binary.name.lower(): {binary.path}}
    return {}


def _duplicates_in_other_distributions(wheels: WheelSet, own: Binary, needed: Set[Symbol]) -> Results:
    """Report each other distribution's different copy of one of the wheel's DLLs."""
    assert own.linkage
    for owner, path in wheels.neighbours.copies(own.name):
        if owner.kind == "folder" or owner.sha256(path) == wheels.wheel.sha256(own.path):
            continue
        rival = owner.linkage(path)
        if rival is None or rival.machine != own.linkage.machine:
            continue
        message = (
            f"{_with_version(own.path, own.linkage)} and {_with_version(path, rival)} of {owner.label} "
            f"differ, {_FIRST_ONE_WINS}."
        )
        lacking = sum(symbol not in rival.exports for symbol in needed)
        if lacking:
            message += f" That one lacks {lacking} of the symbols that are needed here."
        fix = "Give this copy a name of its own, as delvewheel does, or use the other's."
        if wheels.environment:
            upgrade = wheels.pip_fix(f"install --upgrade {wheels.wheel.project} {owner.project}")
            fix = UserFix(f"{upgrade} Or use them in separate processes.")
        # What a package uses is loaded before it, so that copy is sure to win.
        severity: Severity = "error" if lacking and wheels.neighbours.uses(owner) else "warning"
        yield Finding("duplicate-dll", severity, own.path, own.name, message, fix)


def _with_version(path: str, linkage: Linkage) -> str:
    return f"{path} ({_dotted(linkage.version)})" if linkage.version else path


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
