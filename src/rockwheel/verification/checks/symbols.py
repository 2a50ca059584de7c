"""Every imported name or ordinal is exported by its DLL."""

from collections import defaultdict
from collections.abc import Mapping

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.demangle import overloads, readable
from rockwheel.formats.exports import Symbol
from rockwheel.formats.pe import forwarded_to
from rockwheel.verification.evidence import Evidence, Results, some
from rockwheel.verification.import_graph import Edge, ImportGraph

# Each search for another signature walks all exports, and a wrong DLL lacks thousands of symbols.
_EXPLAINED_PER_DLL = 20


def check(evidence: Evidence) -> Results:
    graph = evidence.graph
    unseen = defaultdict(set)
    forwards = {(e.importer, e.dll.lower()): e.provider.name for e in graph.edges if e.forwarded}
    for edge in sorted(graph.edges, key=lambda edge: edge.provider.name):  # each DLL is unpacked once
        if edge.provider.kind in ("dependency", "extra"):
            unseen[edge.provider.name].add(edge.dll)
        if edge.provider.name not in graph.nodes:
            continue
        exports = graph.nodes[edge.provider.name].exports
        for rank, symbol in enumerate(symbol for symbol in edge.symbols if symbol not in exports):
            others = overloads(str(symbol), exports) if rank < _EXPLAINED_PER_DLL else []
            instead = f" It exports {some([*map(readable, others)], 3)}." if others else ""
            yield _finding(graph, edge, symbol, f"does not export it.{instead}")
        for symbol in edge.symbols:
            if (
                exports.forwarders.get(symbol)
                and not edge.forwarded
                and _loops(graph, forwards, edge, symbol)
            ):
                yield _finding(graph, edge, symbol, "forwards it in a circle.")
    for requirement, dlls in sorted(unseen.items()):
        reason = f"the exports of {some(sorted(dlls))} were not seen; add {requirement}'s wheel with --with"
        yield Skipped("symbols", reason)


def _loops(graph: ImportGraph, forwards: Mapping[tuple[str, str], str], edge: Edge, symbol: Symbol) -> bool:
    node, seen = edge.provider.name, set()
    while node in graph.nodes and (forwarder := graph.nodes[node].exports.forwarders.get(symbol)):
        if (node, symbol) in seen:
            return True
        seen.add((node, symbol))
        dll, symbol = forwarded_to(forwarder)
        node = forwards[node, dll.lower()]
    return False


def _finding(graph: ImportGraph, edge: Edge, symbol: Symbol, fault: str) -> Finding:
    return Finding(
        "missing-symbol",
        "warning" if edge.delayed else "error",
        edge.importer,
        f"#{symbol}" if isinstance(symbol, int) else symbol,
        f"{edge.importer} needs {readable(symbol)} from {edge.provider.name}, which {fault}",
        f"Rebuild it against this {edge.dll}, or use the {edge.dll} that it was built against.",
        (*graph.chain(edge.importer), edge.provider.name),
    )
