"""Checks that a DLL which the wheel does ship is on the search path at the moment when Windows looks for it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from rockwheel.core.findings import Severity
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.scan import is_extension, is_program
from rockwheel.verification.loading.import_graph import Edge
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.loading.loader import folder_of, is_added, may_change_search_path
from rockwheel.verification.wheel_set import Results, WheelSet

# These are LoadLibraryEx's LOAD_LIBRARY_SEARCH_* flags. With none of them, Windows uses its standard search.
_SEARCH_OWN_FOLDER = 0x100
_SEARCH_ADDED_FOLDERS = 0x400 | 0x1000
_ANY_SEARCH_FLAG = 0x1F00


def check_dependent_load_flags(wheels: WheelSet) -> Results:
    """Report each import that a binary's /DEPENDENTLOADFLAG keeps Windows from finding.

    Python asks Windows to search the extension's folder and those from os.add_dll_directory. A binary with flags
    of its own replaces that request for its imports. It then gets a DLL only if the flags cover its folder, or if
    the DLL has been loaded already.
    """
    edges_by_provider = defaultdict(list)
    for edge in _imports_within_the_wheel(wheels):
        edges_by_provider[edge.provider.name].append(edge)
    for provider, edges in edges_by_provider.items():
        blocked = [edge for edge in edges if not _flags_let_windows_search(wheels, edge)]
        if not blocked or _is_preloaded(wheels, provider):
            continue
        for edge in blocked:
            flags = wheels.graph.nodes[edge.importer].dependent_load_flags
            message = (
                f"{edge.importer} imports {edge.dll}, which is at {provider}. It was linked with "
                f"/DEPENDENTLOADFLAG:{flags:#x}, so Windows does not search that folder for it"
            )
            severity: Severity = "warning"
            if len(blocked) < len(edges):
                message += ". It loads only if another binary has loaded that DLL first."
            elif edge.importer in wheels.loaded_with_extensions:
                severity = "error"
                message += " (WinError 126)."
            else:
                message += "."
            fix = (
                f"Link {posixpath.basename(edge.importer)} with /DEPENDENTLOADFLAG:0, repair the wheel with a "
                f"current delvewheel, or load {edge.dll} by its path before the import."
            )
            yield wheels.graph.finding(edge, "missing-dll", severity, message, fix)


def check_folders_are_added_in_time(wheels: WheelSet) -> Results:
    """Report an extension that the package imports before it adds the folder with that extension's DLLs."""
    extension_folders = {folder_of(path) for path in wheels.wheel.extensions}
    edges_by_folder = defaultdict(list)
    for edge in _imports_within_the_wheel(wheels):
        folder = folder_of(edge.provider.name)
        if is_extension(edge.importer) and folder not in extension_folders:
            edges_by_folder[edge.importer, folder].append(edge)
    for (extension, folder), edges in edges_by_folder.items():
        late_file = wheels.wheel.code.adds_too_late(folder, installed_path(extension))
        if late_file:
            yield from _report_late_folder(wheels, edges, late_file)


def check_folders_of_other_extensions(wheels: WheelSet) -> Results:
    """Report a DLL that lies beside one extension and that only extensions in other folders need.

    Windows searches an extension's folder only while it loads that extension.
    """
    wheel, graph = wheels.wheel, wheels.graph
    extensions_by_folder = defaultdict(list)
    for path in wheel.extensions:
        extensions_by_folder[folder_of(path)].append(path)
    loaded_from = cache(lambda folder: graph.loaded_with(extensions_by_folder[folder]))
    for edge in _imports_within_the_wheel(wheels):
        dll_path = edge.provider.name
        folder = folder_of(dll_path)
        if folder not in extensions_by_folder or folder == folder_of(edge.importer):
            continue
        # If an extension of that folder loads the DLL, the package has most likely imported that one first.
        if edge.importer not in wheels.loaded_with_extensions or dll_path in loaded_from(folder):
            continue
        if is_added(folder, wheel, wheels.neighbours) or _is_preloaded(wheels, dll_path):
            continue
        severity: Severity = "warning" if may_change_search_path(wheel, graph.nodes.values()) else "error"
        message = (
            f"{edge.importer} imports {edge.dll}, which is at {dll_path}. Windows searches that folder "
            "only for the extensions in it."
        )
        fix = (
            "Move the DLL beside its importer, or call os.add_dll_directory for its folder before the import."
        )
        yield graph.finding(edge, "missing-dll", severity, message, fix)


def _report_late_folder(wheels: WheelSet, edges: Sequence[Edge], late_file: str) -> Results:
    for edge in edges:
        message = (
            f"{edge.importer} imports {edge.dll}, which is at {edge.provider.name}. {late_file} imports the "
            "extension before it adds that folder to the DLL search path (WinError 126)."
        )
        fix = f"Call os.add_dll_directory at the top of {late_file}, before its imports."
        yield wheels.graph.finding(edge, "missing-dll", "error", message, fix)


def _imports_within_the_wheel(wheels: WheelSet) -> Iterator[Edge]:
    """Yield the imports that the wheel alone can serve, and that are otherwise sound.

    A delay-loaded DLL is looked up later by other rules, and Windows has its own copy of a system DLL.
    """
    for edge in wheels.graph.edges:
        is_within = edge.provider.kind == "wheel" and edge.importer in wheels.wheel.files
        if not is_within or edge.delayed or edge.provider.doubt or is_program(edge.importer):
            continue
        if not is_listed(edge.dll, "system", "redistributable", "python"):
            yield edge


def _flags_let_windows_search(wheels: WheelSet, edge: Edge) -> bool:
    """Return whether Windows searches the DLL's folder under the importer's dependent load flags."""
    flags = wheels.graph.nodes[edge.importer].dependent_load_flags
    if flags == 0:
        return True
    code, folder = wheels.wheel.code, folder_of(edge.provider.name)
    if flags & _SEARCH_OWN_FOLDER and folder == folder_of(edge.importer):
        return True
    if flags & _SEARCH_ADDED_FOLDERS:
        return code.adds(folder)
    # The standard search has no folder of a package, unless its code puts one on PATH.
    return not flags & _ANY_SEARCH_FLAG and code.puts_on_path(folder)


def _is_preloaded(wheels: WheelSet, dll_path: str) -> bool:
    """Return whether the package's Python code loads this DLL by its path, so that no search is needed."""
    return wheels.loads_whole_folder_of(dll_path) or wheels.wheel.code.preloads(installed_path(dll_path))
