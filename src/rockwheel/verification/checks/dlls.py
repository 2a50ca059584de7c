"""Checks that something provides every DLL that a binary imports."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from rockwheel.core.findings import Finding
from rockwheel.verification.loading.declared_providers import maker_of
from rockwheel.verification.loading.import_graph import Edge, ImportGraph
from rockwheel.verification.loading.known_dlls import group_of, is_listed
from rockwheel.verification.wheel_set import (
    INSTALL_CPP_RUNTIME,
    INSTALL_DRIVER,
    Results,
    UserFix,
    WheelSet,
    short_list,
)

# Each search for a similar name compares it with all DLLs.
_MAX_NAME_SEARCHES = 20


def check_dlls_are_provided(wheels: WheelSet) -> Results:
    """Report each import that nothing provides, or whose provider Windows may not find."""
    graph = wheels.graph
    problems = []
    edges_by_runtime = defaultdict(list)
    for edge in graph.edges:
        if not _is_absent(edge, graph):
            continue
        if runtime := _runtime_left_to_users(wheels, edge):
            edges_by_runtime[runtime].append(edge)
        else:
            problems.append(edge)
    absent_names = list(dict.fromkeys(edge.dll.lower() for edge in problems))
    similar_names = {dll: _similar_name(wheels, dll) for dll in absent_names[:_MAX_NAME_SEARCHES]}
    problems += [
        edge for edge in graph.edges if edge.provider.doubt and edge.provider.kind in ("wheel", "extra")
    ]

    # The first finding of a group is the one shown, so it should be one that a Python import runs into.
    problems.sort(key=lambda edge: edge.importer not in wheels.loaded_with_extensions)
    for edge in problems:
        yield _missing_dll(wheels, edge, similar_names.get(edge.dll.lower()))
    for runtime, edges in edges_by_runtime.items():
        yield _external_runtime(runtime, edges)


def _is_absent(edge: Edge, graph: ImportGraph) -> bool:
    """Return whether no file is known to provide the DLL on every machine."""
    if edge.delayed and is_listed(edge.dll, "api-sets"):
        return False  # code that delay-loads an API set first asks whether this Windows has it
    return edge.provider.kind in ("missing", "driver") and edge.provider.name not in graph.nodes


def _runtime_left_to_users(wheels: WheelSet, edge: Edge) -> str | None:
    """Return the runtime, such as CUDA, that users install if they want the optional part that has this import.

    A wheel that rockwheel builds, or that declares a dependency for the DLL, leaves nothing to its users.
    """
    runtime = group_of(edge.dll, "runtimes")
    is_our_build = wheels.expect.required is not None or wheels.wheel.rocm_init
    if runtime is None or is_our_build or edge.provider.doubt:
        return None
    is_optional = edge.delayed or edge.importer not in wheels.loaded_at_import
    return runtime if is_optional else None


def _external_runtime(runtime: str, edges: Sequence[Edge]) -> Finding:
    importers = sorted({edge.importer for edge in edges})
    dlls = sorted({edge.dll for edge in edges})
    message = (
        f"Users supply {runtime} themselves ({short_list(dlls)}) "
        f"for what is loaded only on demand: {short_list(importers, 3)}."
    )
    fix = UserFix(f"Install {runtime} to use that part. Importing the package does not need it.")
    return Finding("external-runtime", "warning", importers[0], runtime, message, fix)


def _missing_dll(wheels: WheelSet, edge: Edge, similar_name: str | None) -> Finding:
    """Describe one import. It is an error if loading the importer is certain to fail, and otherwise a warning."""
    provider = edge.provider
    verb = "forwards to" if edge.forwarded else "imports"
    if edge.delayed:
        verb = "delay-loads"
    explanation, fix = _explain(wheels, edge, similar_name)
    message = f"{edge.importer} {verb} {edge.dll}, {explanation}"
    is_out_of_reach = provider.is_hidden and edge.importer in wheels.loaded_with_extensions
    if (provider.kind == "missing" or is_out_of_reach) and not edge.delayed:
        finding = wheels.graph.finding(edge, "missing-dll", "error", f"{message} (WinError 126).", fix)
    else:
        finding = wheels.graph.finding(edge, "missing-dll", "warning", f"{message}.", fix)
    return replace(finding, cause=provider.name if provider.kind == "extra" else provider.doubt)


def _explain(wheels: WheelSet, edge: Edge, similar_name: str | None) -> tuple[str, str]:
    """Return a clause that says why the DLL may not load, and the fix."""
    provider, dll = edge.provider, edge.dll
    is_installed = wheels.wheel.kind == "installed"
    if provider.kind == "wheel":
        fix = f"Move it to {_importer_folder(edge)}, or call os.add_dll_directory for its folder before the import."
        return f"which is at {provider.name}; {provider.doubt}", fix
    if provider.doubt:
        if provider.kind != "extra":
            fix = "Ship a _rocm_init.py that names the library in preload_shortnames."
        elif is_installed:
            fix = wheels.pip_fix(f"install {provider.name}", "to use that part")
        else:
            fix = f"Require {provider.name} always, or load this binary only when it is installed."
        return f"which comes with {provider.name}, but {provider.doubt}", fix
    if is_listed(dll, "api-sets"):
        return "which is no API set of Windows 10", "Link against a released Windows SDK's import library."
    if is_listed(dll, "redistributable"):
        return "and this machine has no Visual C++ runtime", INSTALL_CPP_RUNTIME
    if is_listed(dll, "gpu-driver"):
        fix = INSTALL_DRIVER if is_installed else "Load it only where that driver is installed."
        return "which only a GPU driver provides", fix
    if is_installed:
        for owner in wheels.all:
            if dll.lower() in owner.lost_names:
                return f"which {owner.label} has lost", wheels.reinstall_fix(owner)
    return "which nothing provides", _how_to_provide(wheels, edge, similar_name)


def _how_to_provide(wheels: WheelSet, edge: Edge, similar_name: str | None) -> str:
    """Return the most specific advice that is known for a DLL which nothing provides."""
    dll, folder = edge.dll, _importer_folder(edge)
    is_installed = wheels.wheel.kind == "installed"
    if similar_name:
        return f"Did you mean {similar_name}? Link against that one, or ship {dll} in {folder}."
    if copy := next(wheels.neighbours.copies(dll), None):
        return f"{copy.owner.label} has it: require that and import it first, or ship the DLL in {folder}."
    maker = maker_of(dll)
    if maker and maker != wheels.wheel.project:
        if is_installed:
            return wheels.pip_fix(f'install "{maker}"', "in the build that has it")
        return f"Require a build of {maker} that has it, or ship it in {folder}."
    if runtime := group_of(dll, "runtimes"):
        if is_installed:
            return UserFix(f"Install {runtime}, in the version that has {dll}.")
        return f"It is part of {runtime}. Ship it in {folder}, or load this binary only on demand."
    return f"Ship it in {folder}. If another package provides it, name that with --with."


def _importer_folder(edge: Edge) -> str:
    return posixpath.dirname(edge.importer) or "the top folder"


def _similar_name(wheels: WheelSet, dll: str) -> str | None:
    """Return a DLL at hand that may be this one renamed, such as libhipblas.dll for hipblas.dll."""
    names: set[str] = set()
    for distribution in (wheels.wheel, *wheels.neighbours.declared):
        names.update(
            posixpath.basename(path) for path in distribution.libraries if path.lower().endswith(".dll")
        )
    name_by_stem = {_stem(name): name for name in sorted(names) if name.lower() != dll}
    # Comparing a very long name would be slow.
    closest = get_close_matches(_stem(dll)[:100], name_by_stem, n=1, cutoff=0.85)
    return name_by_stem[closest[0]] if closest else None


def _stem(name: str) -> str:
    return name.lower().removeprefix("lib").removesuffix(".dll")
