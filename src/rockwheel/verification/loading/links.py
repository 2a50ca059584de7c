"""The DLL graph as a report shows it, with each finding on its edge."""

from collections.abc import Iterable

from rockwheel.core.findings import Finding
from rockwheel.core.report import Link
from rockwheel.verification.loading.import_graph import ImportGraph


def links(graph: ImportGraph, findings: Iterable[Finding]) -> tuple[Link, ...]:
    faults: dict[tuple[str, str], str] = {}
    for finding in findings:
        target = finding.chain[-1] if finding.code == "missing-symbol" else finding.subject
        faults.setdefault((finding.file, target.lower()), finding.code)
    found = []
    for edge in graph.edges:
        importer, provider = edge.importer, edge.provider
        fault = faults.get((importer, edge.dll.lower())) or faults.get((importer, provider.name.lower()))
        if fault or provider.kind not in ("windows", "python"):
            target = provider.name if provider.name in graph.nodes else edge.dll
            found.append(Link(importer, target, provider.kind, edge.delayed, fault))
    return tuple(dict.fromkeys(found))
