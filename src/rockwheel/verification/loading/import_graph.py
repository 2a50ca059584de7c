"""Every import of a distribution's binaries, with what provides it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rockwheel.core.findings import Finding, Severity
from rockwheel.formats.pe.exports import Symbol
from rockwheel.formats.pe.image import Linkage

ProviderKind = Literal[
    "wheel", "sibling", "windows", "python", "dependency", "extra", "driver", "debug", "missing"
]
_LONGEST_CHAIN = 24


@dataclass(frozen=True)
class Provider:
    kind: ProviderKind
    name: str = ""
    """The node, where the file is at hand; else the requirement, where there is one."""
    doubt: str | None = None
    """Why the loader may not find a DLL that is installed."""
    hidden: bool = False
    """The doubt is a certainty."""


@dataclass(frozen=True)
class Edge:
    importer: str
    dll: str
    symbols: tuple[Symbol, ...]
    delayed: bool
    provider: Provider
    forwarded: bool = False
    """The importer forwards these symbols to the DLL, and another binary uses them."""


@dataclass(frozen=True)
class ImportGraph:
    nodes: Mapping[str, Linkage]
    """The wheel's binaries by path, and the other DLLs that they reach as `label:path`."""
    edges: tuple[Edge, ...]

    def chain(self, node: str) -> tuple[str, ...]:
        """The shortest run of imports from an extension to this node; the node alone if there is none."""
        return self._chains.get(node, (node,))

    def finding(self, edge: Edge, code: str, severity: Severity, message: str, fix: str) -> Finding:
        """About the DLL that this edge imports."""
        chain = (*self.chain(edge.importer), edge.dll)
        return Finding(code, severity, edge.importer, edge.dll, message, fix, chain)

    def loaded_with(self, roots: Iterable[str]) -> set[str]:
        """These nodes, and all that Windows loads with them."""
        return set(self._walk(roots, (edge for edge in self.edges if not edge.delayed)))

    @cached_property
    def _chains(self) -> dict[str, tuple[str, ...]]:
        return self._walk((node for node in self.nodes if node.lower().endswith(".pyd")), self.edges)

    def _walk(self, roots: Iterable[str], edges: Iterable[Edge]) -> dict[str, tuple[str, ...]]:
        imported = defaultdict(list)
        for edge in edges:
            if edge.provider.name in self.nodes:
                imported[edge.importer].append(edge.provider.name)
        chains: dict[str, tuple[str, ...]] = {node: (node,) for node in roots}
        queue = deque(chains)
        while queue:
            node = queue.popleft()
            chain = chains[node]
            if len(chain) >= _LONGEST_CHAIN:
                chain = (chain[0], "...", *chain[3:])
            for child in imported[node]:
                if child not in chains:
                    chains[child] = (*chain, child)
                    queue.append(child)
        return chains
