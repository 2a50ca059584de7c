"""One OpenMP runtime at most: two in a process abort it, or fight over the cores."""

from collections import defaultdict

from rockwheel import data
from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results, some
from rockwheel.verification.known_dlls import matches


def check(evidence: Evidence) -> Results:
    runtimes = data.load("windows")["openmp"].values()
    importers = defaultdict(set)
    for edge in evidence.graph.edges:
        in_process = not edge.importer.lower().endswith(".exe")
        if in_process and not edge.forwarded and any(matches(edge.dll, names) for names in runtimes):
            importers[edge.dll.lower()].add(edge.importer)
    if len(importers) > 1:
        uses = "; ".join(f"{dll} by {some(sorted(users))}" for dll, users in sorted(importers.items()))
        message = f"{len(importers)} OpenMP runtimes are imported: {uses}."
        fix = "Link every binary against the same OpenMP runtime."
        yield Finding("multiple-openmp", "warning", min(importers[min(importers)]), "openmp", message, fix)
