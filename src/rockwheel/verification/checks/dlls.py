"""Every imported DLL has a provider."""

import posixpath
from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches

from rockwheel.core.findings import Finding, Severity
from rockwheel.verification.loading.declared_providers import maker_of
from rockwheel.verification.loading.import_graph import Edge, ImportGraph
from rockwheel.verification.loading.known_dlls import group_of, is_listed
from rockwheel.verification.loading.load_time import loaded_at_import
from rockwheel.verification.wheel_set import (
    INSTALL_CPP_RUNTIME,
    INSTALL_DRIVER,
    Results,
    UserFix,
    WheelSet,
    some,
)

# Each search for a near name walks all DLLs.
_MAX_SEARCHES = 20


def check(wheels: WheelSet) -> Results:
    graph = wheels.graph
    problems = [edge for edge in graph.edges if _is_absent(edge, graph)]
    runtimes = _supplied_by_the_user(wheels, problems)
    explained = {id(edge) for edges in runtimes.values() for edge in edges}
    searched = list(dict.fromkeys(edge.dll.lower() for edge in problems))[:_MAX_SEARCHES]
    near = {dll: _near_name(dll, wheels) for dll in searched}
    problems += [it for it in graph.edges if it.provider.doubt and it.provider.kind in ("wheel", "extra")]
    with_extensions = graph.loaded_with(binary.path for binary in wheels.binaries if binary.is_extension)
    # The first of a group is the one shown, so it should be one that an import meets.
    for edge in sorted(problems, key=lambda edge: edge.importer not in with_extensions):
        if id(edge) not in explained:
            provider = edge.provider
            verb = "delay-loads" if edge.delayed else "forwards to" if edge.forwarded else "imports"
            why, fix = _explain(edge, wheels, near.get(edge.dll.lower()))
            fails = provider.kind == "missing" or (provider.hidden and edge.importer in with_extensions)
            severity: Severity = "error" if fails and not edge.delayed else "warning"
            message = f"{edge.importer} {verb} {edge.dll}, {why}{' (WinError 126)' * (severity == 'error')}."
            cause = provider.name if provider.kind == "extra" else provider.doubt
            yield replace(graph.finding(edge, "missing-dll", severity, message, fix), cause=cause)
    for runtime, edges in runtimes.items():
        users, dlls = sorted({edge.importer for edge in edges}), sorted({edge.dll for edge in edges})
        message = f"Users supply {runtime} themselves ({some(dlls)}) for what is loaded only on demand: {some(users, 3)}."
        fix = UserFix(f"Install {runtime} to use that part. Importing the package does not need it.")
        yield Finding("external-runtime", "warning", users[0], runtime, message, fix)


def _is_absent(edge: Edge, graph: ImportGraph) -> bool:
    # Code that delay-loads an API set asks first whether this Windows has it.
    optional = edge.delayed and is_listed(edge.dll, "api-sets")
    return edge.provider.kind in ("missing", "driver") and not (optional or edge.provider.name in graph.nodes)


def _supplied_by_the_user(wheels: WheelSet, edges: list[Edge]) -> dict[str, list[Edge]]:
    """By runtime. A wheel that declares a dependency for a DLL, or that we build, is not leaving it to users."""
    ours = wheels.expect.required is not None or wheels.wheel.rocm_init
    named = [(group_of(edge.dll, "runtimes"), edge) for edge in edges if not (ours or edge.provider.doubt)]
    runtimes = defaultdict(list)
    if any(runtime for runtime, _ in named):
        at_import = loaded_at_import(wheels)
        for runtime, edge in named:
            if runtime and (edge.delayed or edge.importer not in at_import):
                runtimes[runtime].append(edge)
    return runtimes


def _explain(edge: Edge, wheels: WheelSet, near: str | None) -> tuple[str, str]:
    provider, dll, installed = edge.provider, edge.dll, wheels.wheel.kind == "installed"
    folder = posixpath.dirname(edge.importer) or "the top folder"
    if provider.kind == "wheel":
        fix = f"Move it to {folder}, or call os.add_dll_directory for its folder before the import."
        return f"which is at {provider.name}; {provider.doubt}", fix
    if provider.doubt:
        fix = "Ship a _rocm_init.py that names the library in preload_shortnames."
        if provider.kind == "extra":
            fix = f"Require {provider.name} always, or load this binary only when it is installed."
            fix = wheels.pip_fix(f"install {provider.name}", "to use that part") if installed else fix
        return f"which comes with {provider.name}, but {provider.doubt}", fix
    if is_listed(dll, "api-sets"):
        return "which is no API set of Windows 10", "Link against a released Windows SDK's import library."
    if is_listed(dll, "redistributable"):
        return "and this machine has no Visual C++ runtime", INSTALL_CPP_RUNTIME
    if is_listed(dll, "gpu-driver"):
        fix = "Load it only where that driver is installed."
        return "which only a GPU driver provides", INSTALL_DRIVER if installed else fix
    if installed and (owner := next((each for each in wheels.all if dll.lower() in each.lost_names), None)):
        return f"which {owner.label} has lost", wheels.reinstall(owner)
    maker, runtime = maker_of(dll), group_of(dll, "runtimes")
    holder = next((other for other, _ in wheels.neighbours.copies(dll)), None)
    if near:
        fix = f"Did you mean {near}? Link against that one, or ship {dll} in {folder}."
    elif holder:
        fix = f"{holder.label} has it: require that and import it first, or ship the DLL in {folder}."
    elif maker and maker != wheels.wheel.name.name:
        fix = f"Require a build of {maker} that has it, or ship it in {folder}."
        fix = wheels.pip_fix(f'install "{maker}"', "in the build that has it") if installed else fix
    elif runtime:
        fix = f"It is part of {runtime}. Ship it in {folder}, or load this binary only on demand."
        fix = UserFix(f"Install {runtime}, in the version that has {dll}.") if installed else fix
    else:
        fix = f"Ship it in {folder}. If another package provides it, name that with --with."
    return "which nothing provides", fix


def _near_name(dll: str, wheels: WheelSet) -> str | None:
    paths = (path for each in (wheels.wheel, *wheels.neighbours.declared) for path in each.libraries)
    names = {posixpath.basename(path) for path in paths if path.lower().endswith(".dll")}
    stems = {_stem(name): name for name in sorted(names) if name.lower() != dll}
    nearest = get_close_matches(_stem(dll)[:100], stems, n=1, cutoff=0.85)
    return stems[nearest[0]] if nearest else None


def _stem(name: str) -> str:
    return name.lower().removeprefix("lib").removesuffix(".dll")
