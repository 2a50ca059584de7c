"""The DLL graph as a report shows it, with each finding on its edge."""

from collections import defaultdict
from collections.abc import Iterable

from rockwheel.core.findings import Finding
from rockwheel.core.report import Link
from rockwheel.verification.import_graph import Edge, ImportGraph


def links(graph: ImportGraph, findings: Iterable[Finding]) -> tuple[Link, ...]:
    by_importer = defaultdict(list)
    for finding in findings:
        by_importer[finding.file].append(finding)
    found = []
    for edge in graph.edges:
        fault = next((each.code for each in by_importer[edge.importer] if _lies_on(each, edge)), None)
        if fault or edge.provider.kind not in ("windows", "python"):
            target = edge.provider.name if edge.provider.name in graph.nodes else edge.dll
            found.append(Link(edge.importer, target, edge.provider.kind, edge.delayed, fault))
    return tuple(dict.fromkeys(found))


def _lies_on(finding: Finding, edge: Edge) -> bool:
    dll = edge.dll.lower()
    if finding.code == "missing-symbol":
        return finding.chain[-1].lower() in (dll, edge.provider.name.lower())
    return finding.subject.lower() == dll
