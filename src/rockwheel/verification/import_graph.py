"""Resolves every import of a wheel. This machine's PATH and System32 are never consulted."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rockwheel.formats.exports import Symbol
from rockwheel.formats.pe import Import, Linkage, forwarded_to
from rockwheel.verification.declared_providers import promises
from rockwheel.verification.inventory import LIBRARY_SUFFIXES, Inventory
from rockwheel.verification.known_dlls import is_listed, matches
from rockwheel.verification.siblings import Sibling

ProviderKind = Literal[
    "wheel", "sibling", "windows", "python", "dependency", "extra", "driver", "debug", "missing"
]
# Folders that packages put on the DLL search path, by custom.
_LIBRARY_FOLDERS = ("*.libs", "*/lib", "*/libs", "*.data/data/library/bin")


@dataclass(frozen=True)
class Provider:
    kind: ProviderKind
    name: str = ""
    """The node, for `wheel` and `sibling`; else the requirement, where there is one."""
    doubt: str | None = None
    """Why the loader may not find a DLL that is installed."""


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
    """The wheel's binaries by path, and the siblings' DLLs that they reach as `label:path`."""
    edges: tuple[Edge, ...]

    def chain(self, node: str) -> tuple[str, ...]:
        """The shortest run of imports from an extension to this node; the node alone if there is none."""
        return self._chains.get(node, (node,))

    @cached_property
    def _chains(self) -> dict[str, tuple[str, ...]]:
        imported = defaultdict(list)
        for edge in self.edges:
            if edge.provider.name in self.nodes:
                imported[edge.importer].append(edge.provider.name)
        extensions = (node for node in self.nodes if node.lower().endswith(".pyd"))
        chains: dict[str, tuple[str, ...]] = {node: (node,) for node in extensions}
        queue = deque(chains)
        while queue:
            node = queue.popleft()
            for child in imported[node]:
                if child not in chains:
                    chains[child] = (*chains[node], child)
                    queue.append(child)
        return chains


def resolve_imports(inventory: Inventory, siblings: Sequence[Sibling] = ()) -> ImportGraph:
    resolver = _Resolver(inventory, siblings)
    edges = []
    followed: set[tuple[str, Symbol, bool]] = set()
    while resolver.pending:
        importer, wanted, forwarded = resolver.pending.popleft()
        dll = wanted.dll if "." in wanted.dll else f"{wanted.dll}.dll"
        provider = resolver.provider(importer, dll)
        edges.append(Edge(importer, dll, wanted.symbols, wanted.delayed, provider, forwarded))
        forwarders = (
            resolver.nodes[provider.name].exports.forwarders if provider.name in resolver.nodes else {}
        )
        onward = defaultdict(list)
        for symbol in wanted.symbols:
            if (forwarder := forwarders.get(symbol)) and (
                provider.name,
                symbol,
                wanted.delayed,
            ) not in followed:
                followed.add((provider.name, symbol, wanted.delayed))
                next_dll, next_symbol = forwarded_to(forwarder)
                onward[next_dll].append(next_symbol)
        for next_dll, symbols in onward.items():
            resolver.pending.append((provider.name, Import(next_dll, tuple(symbols), wanted.delayed), True))
    return ImportGraph(resolver.nodes, tuple(edges))


class _Resolver:
    def __init__(self, inventory: Inventory, siblings: Sequence[Sibling]) -> None:
        self.nodes: dict[str, Linkage] = {}
        self.pending: deque[tuple[str, Import, bool]] = deque()
        self._promises = promises(inventory, siblings)
        self._folders: dict[str, str] = {}
        self._own: dict[str, list[str]] = defaultdict(list)
        self._beside: dict[str, list[tuple[Sibling, str]]] = defaultdict(list)
        for binary in inventory.binaries:
            member = binary.member
            self._own[member.name.lower()].append(member.path)
            self._folders[member.path] = posixpath.dirname(member.installed).lower()
            if binary.linkage:
                self._add(member.path, binary.linkage)
        self._extension_folders = {at for node, at in self._folders.items() if node.lower().endswith(".pyd")}
        for sibling in siblings:
            for path in sibling.files:
                if path.lower().endswith(LIBRARY_SUFFIXES):
                    self._beside[posixpath.basename(path).lower()].append((sibling, path))

    def provider(self, importer: str, dll: str) -> Provider:
        machine = self.nodes[importer].machine
        own = sorted(
            self._own.get(dll.lower(), ()),
            key=lambda node: (self._is_foreign(node, machine), self._distance(importer, node)),
        )
        if is_listed(dll, "api-sets"):
            return Provider("windows")
        if own and self._distance(importer, own[0]) < 2:
            return Provider("wheel", own[0])
        if is_listed(dll, "system", "redistributable"):
            return Provider("windows")
        if is_listed(dll, "python"):
            return Provider("python")
        if is_listed(dll, "debug"):
            return Provider("debug")
        if beside := self._from_siblings(dll, machine):
            return Provider("sibling", beside)
        if own:
            folder = posixpath.dirname(own[0]) or "the top folder"
            return Provider("wheel", own[0], f"Windows does not search {folder} unless told to")
        return self._from_elsewhere(dll)

    def _add(self, node: str, linkage: Linkage) -> None:
        self.nodes[node] = linkage
        self.pending.extend((node, wanted, False) for wanted in linkage.imports)

    def _is_foreign(self, node: str, machine: str) -> bool:
        return node not in self.nodes or self.nodes[node].machine != machine

    def _distance(self, importer: str, node: str) -> int:
        """0 beside the importer, 1 where a package usually makes its DLLs known, 2 anywhere else."""
        folder = self._folders[node]
        if folder == self._folders.get(importer):
            return 0
        return 1 if folder in self._extension_folders or matches(folder, _LIBRARY_FOLDERS) else 2

    def _from_siblings(self, dll: str, machine: str) -> str | None:
        """The first copy for this machine; failing that the last, for the machine check to report."""
        copies = self._beside.get(dll.lower(), [])
        copies.sort(key=lambda copy: not matches(posixpath.dirname(copy[1]), _LIBRARY_FOLDERS))
        for rank, (sibling, path) in enumerate(copies, 1):
            node = f"{sibling.label}:{path}"
            linkage = self.nodes.get(node) or sibling.linkage(path)
            if linkage.machine == machine or rank == len(copies):
                if node not in self.nodes:
                    self._add(node, linkage)
                return node
        return None

    def _from_elsewhere(self, dll: str) -> Provider:
        promised = [promise for promise in self._promises if matches(dll, promise.entry["dlls"])]
        kept = [promise for promise in promised if not promise.obstacle(dll)]
        for promise in kept:
            if promise.extra is None:
                return Provider("dependency", promise.requirement)
        if kept:
            return Provider("extra", kept[0].requirement, f"only the extra '{kept[0].extra}' requires it")
        kind: ProviderKind = "driver" if is_listed(dll, "gpu-driver") else "missing"
        return (
            Provider(kind, promised[0].requirement, promised[0].obstacle(dll)) if promised else Provider(kind)
        )
