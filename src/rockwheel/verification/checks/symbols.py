"""Every imported name or ordinal is exported by its DLL."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.pe.demangle import overloads, plain_name, readable
from rockwheel.formats.pe.exports import Symbol
from rockwheel.formats.pe.image import forwarded_to
from rockwheel.verification.loading.import_graph import Edge, ImportGraph
from rockwheel.verification.wheel_set import INSTALL_CPP_RUNTIME, INSTALL_DRIVER, Results, WheelSet, some

# Each search for another signature walks all exports, and a wrong DLL lacks thousands of symbols.
_EXPLAINED = 50
_LONGEST_FORWARDING = 32
_LONGEST_SIGNATURE = 500
_FOR_THE_MACHINE: dict[str, str] = {"windows": INSTALL_CPP_RUNTIME, "driver": INSTALL_DRIVER}


def check(wheels: WheelSet) -> Results:
    graph = wheels.graph
    unseen, explained = defaultdict(set), count()
    forwards = {(e.importer, e.dll.lower()): e.provider.name for e in graph.edges if e.forwarded}
    for edge in sorted(graph.edges, key=lambda edge: edge.provider.name):  # each DLL is unpacked once
        if edge.provider.kind in ("dependency", "extra"):
            unseen[edge.provider.name].add(edge.dll)
        if edge.provider.name not in graph.nodes:
            continue
        exports = graph.nodes[edge.provider.name].exports
        for symbol in edge.symbols:
            if symbol not in exports:
                others = overloads(str(symbol), exports) if next(explained) < _EXPLAINED else []
                instead = f" It exports {some([*map(_spelled, others)], 3)}." if others else ""
                yield _finding(wheels, edge, symbol, f"does not export it.{instead}")
            elif (
                symbol in exports.forwarders and not edge.forwarded and _loops(graph, forwards, edge, symbol)
            ):
                yield _finding(wheels, edge, symbol, "forwards it in a circle.")
    for requirement, dlls in sorted(unseen.items()):
        reason = f"the exports of {some(sorted(dlls))} were not seen; {wheels.how_to_add(requirement)}"
        yield Skipped("symbols", reason)


def _loops(graph: ImportGraph, forwards: Mapping[tuple[str, str], str], edge: Edge, symbol: Symbol) -> bool:
    node, seen = edge.provider.name, set[tuple[str, Symbol]]()
    while node in graph.nodes and (forwarder := graph.nodes[node].exports.forwarders.get(symbol)):
        if (node, symbol) in seen or len(seen) > _LONGEST_FORWARDING:
            return True
        seen.add((node, symbol))
        dll, symbol = forwarded_to(forwarder)
        node = forwards[node, dll.lower()]
    return False


def _spelled(symbol: Symbol) -> str:
    signature = readable(symbol)
    return signature if len(signature) <= _LONGEST_SIGNATURE else f"{plain_name(str(symbol))}(...)"


def _finding(wheels: WheelSet, edge: Edge, symbol: Symbol, fault: str) -> Finding:
    fix = f"Rebuild it against this {edge.dll}, or use the {edge.dll} that it was built against."
    owner = next((other for other in wheels.others if edge.provider.name.startswith(f"{other.label}:")), None)
    if wheels.environment and owner:
        both = f"install --upgrade --force-reinstall {wheels.wheel.name.name} {owner.name.name}"
        fix = wheels.pip_fix(both, "to get a pair that was built together")
    fix = _FOR_THE_MACHINE.get(edge.provider.kind, fix)
    return Finding(
        "missing-symbol",
        "warning" if edge.delayed else "error",
        edge.importer,
        f"#{symbol}" if isinstance(symbol, int) else symbol,
        f"{edge.importer} needs {_spelled(symbol)} from {edge.provider.name}, which {fault}",
        fix,
        (*wheels.graph.chain(edge.importer), edge.provider.name),
        cause=edge.provider.name,
    )
