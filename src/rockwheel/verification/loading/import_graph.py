"""Defines the graph of a distribution's binaries and of the DLLs that they import."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rockwheel.core.findings import Finding, FindingCode, Severity
from rockwheel.core.report import Link
from rockwheel.formats.pe.linkage import Linkage, Symbol
from rockwheel.verification.distributions.scan import is_extension

ProviderKind = Literal[
    "wheel",  # the distribution under check has the DLL
    "sibling",  # a distribution beside it has the DLL
    "windows",  # it comes with Windows or the Visual C++ redistributable
    "python",  # it is Python's own DLL
    "dependency",  # a required package that is not at hand is known to ship it
    "extra",  # an optional package is known to ship it
    "driver",  # only a GPU driver installs it
    "debug",  # only Visual Studio installs it
    "missing",
]
_LONGEST_CHAIN = 24


@dataclass(frozen=True)
class Provider:
    """A provider says where an imported DLL comes from."""

    kind: ProviderKind
    name: str = ""
    """This is the DLL's node if its file is at hand, and otherwise the requirement that brings it, if any."""
    doubt: str | None = None
    """This clause says why Windows may not find the DLL even though it is installed."""
    is_hidden: bool = False
    """This is true if the doubt is a certainty."""


@dataclass(frozen=True)
class Edge:
    """An edge is one binary's import of one DLL."""

    importer: str
    dll: str
    symbols: tuple[Symbol, ...]
    delayed: bool
    provider: Provider
    forwarded: bool = False
    """This is true if the importer only forwards these symbols to the DLL, and another binary uses them."""


@dataclass(frozen=True)
class ImportGraph:
    """The graph holds every import of a distribution's binaries, with what provides it."""

    nodes: Mapping[str, Linkage]
    """A binary of the wheel is named by its path, and a DLL of another distribution as `label:path`."""
    edges: tuple[Edge, ...]

    def chain(self, node: str) -> tuple[str, ...]:
        """Return the shortest run of imports from an extension to this node, or the node alone if there is none."""
        return self._chains_from_extensions.get(node, (node,))

    def finding(self, edge: Edge, code: FindingCode, severity: Severity, message: str, fix: str) -> Finding:
        """Return a finding whose subject is the DLL that this edge imports."""
        chain = (*self.chain(edge.importer), edge.dll)
        return Finding(code, severity, edge.importer, edge.dll, message, fix, chain)

    def loaded_with(self, roots: Iterable[str]) -> set[str]:
        """Return these nodes and all that Windows loads with them, which leaves out what is delay-loaded."""
        return set(self._shortest_chains(roots, (edge for edge in self.edges if not edge.delayed)))

    @cached_property
    def imported(self) -> set[str]:
        """Return the nodes that some binary imports."""
        return {edge.provider.name for edge in self.edges if edge.provider.name in self.nodes}

    def links(self, findings: Iterable[Finding]) -> tuple[Link, ...]:
        """Return the edges as a report shows them, each with the code of the first finding about it.

        Sound imports of Windows and of Python are left out.
        """
        codes: dict[tuple[str, str], str] = {}
        for finding in findings:
            dll = finding.chain[-1] if finding.code == "missing-symbol" else finding.subject
            codes.setdefault((finding.file, dll.lower()), finding.code)
        links = []
        for edge in self.edges:
            importer, provider = edge.importer, edge.provider
            fault = codes.get((importer, edge.dll.lower())) or codes.get((importer, provider.name.lower()))
            if fault or provider.kind not in ("windows", "python"):
                target = provider.name if provider.name in self.nodes else edge.dll
                links.append(Link(importer, target, provider.kind, edge.delayed, fault))
        return tuple(dict.fromkeys(links))

    @cached_property
    def _chains_from_extensions(self) -> dict[str, tuple[str, ...]]:
        return self._shortest_chains(filter(is_extension, self.nodes), self.edges)

    def _shortest_chains(self, roots: Iterable[str], edges: Iterable[Edge]) -> dict[str, tuple[str, ...]]:
        """Map each node that the roots reach to the shortest chain that leads to it. A long chain is abridged."""
        children = defaultdict(list)
        for edge in edges:
            if edge.provider.name in self.nodes:
                children[edge.importer].append(edge.provider.name)
        chains: dict[str, tuple[str, ...]] = {root: (root,) for root in roots}
        queue = deque(chains)
        while queue:
            node = queue.popleft()
            chain = chains[node]
            if len(chain) >= _LONGEST_CHAIN:
                chain = (chain[0], "...", *chain[3:])
            for child in children[node]:
                if child not in chains:
                    chains[child] = (*chain, child)
                    queue.append(child)
        return chains
