"""One OpenMP runtime at most: two in a process abort it, or fight over the cores."""

from collections import defaultdict

from rockwheel.core.findings import Finding
from rockwheel.verification.loading.known_dlls import group_of
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet, some


def check(wheels: WheelSet) -> Results:
    importers = defaultdict(set)
    for edge in wheels.graph.edges:
        in_process = not edge.importer.lower().endswith(".exe")
        if in_process and not edge.forwarded and group_of(edge.dll, "openmp"):
            importers[edge.dll.lower()].add(edge.importer)
    # A runtime that is shipped and never imported is loaded by name.
    shipped = [binary for binary in wheels.binaries if group_of(binary.name, "openmp")]
    if shipped and not importers:
        importers[shipped[0].name.lower()].add(shipped[0].path)
    if not importers:
        return
    file, makers = min(importers[min(importers)]), {group_of(dll, "openmp") for dll in importers}
    for other in wheels.others:
        for dll in other.dlls_in_use if other.kind != "folder" else ():
            if group_of(dll, "openmp") not in (None, *makers) and dll not in importers:
                importers[dll].add(other.label)
    if len(importers) > 1:
        uses = "; ".join(f"{dll} by {some(sorted(users))}" for dll, users in sorted(importers.items()))
        message = f"{len(importers)} OpenMP runtimes are imported: {uses}."
        fix = "Link every binary against the same OpenMP runtime."
        if wheels.environment and any(
            it.label in users for it in wheels.others for users in importers.values()
        ):
            fix = UserFix(
                "If a program stops with `OMP: Error #15`, use these packages in separate processes."
            )
        yield Finding("multiple-openmp", "warning", file, "openmp", message, fix)
