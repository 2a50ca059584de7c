"""Finds the DLL that Windows would load for each import. This machine's PATH is never consulted."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from rockwheel.core.errors import UsageError
from rockwheel.formats.pe.linkage import Import, Linkage, Symbol, forwarded_to
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.neighbours import Neighbours
from rockwheel.verification.loading.declared_providers import DeclaredProvider, declared_providers, maker_of
from rockwheel.verification.loading.import_graph import Edge, ImportGraph, Provider, ProviderKind
from rockwheel.verification.loading.known_dlls import api_set_exists, is_listed, matches

# By custom, packages put these folders on the DLL search path.
_LIBRARY_FOLDERS = ("*.libs", "*/lib", "*/libs", "*/library/bin")
_SEARCH_PATH_FUNCTIONS = {"AddDllDirectory", "SetDllDirectoryA", "SetDllDirectoryW"}


def resolve_imports(
    wheel: Distribution, neighbours: Neighbours, system: Sequence[Distribution] = ()
) -> ImportGraph:
    """Return the graph of the wheel's binaries and of everything that they import.

    `system` holds the folders of a real Windows machine. They decide about the DLLs that only some machines have.
    """
    return _Loader(wheel, neighbours, system).resolve_all()


def folder_of(path: str) -> str:
    """Return the folder under site-packages in which a file is installed, in lower case."""
    return posixpath.dirname(installed_path(path)).lower()


def is_added(folder: str, wheel: Distribution, neighbours: Neighbours) -> bool:
    """Return whether the code of the wheel, or of another owner of its package, adds the folder to the search path."""
    if wheel.code.adds(folder):
        return True
    package = folder.partition("/")[0]
    return any(other.code.adds(folder) for other in neighbours.declared if package in other.packages)


def may_change_search_path(wheel: Distribution, binaries: Iterable[Linkage]) -> bool:
    """Return whether any binary or Python file could add a folder in a way that cannot be followed here."""
    for linkage in binaries:
        if any(_SEARCH_PATH_FUNCTIONS.intersection(wanted.symbols) for wanted in linkage.imports):
            return True
    return wheel.code.loads_dlls


class _PendingImport(NamedTuple):
    importer: str
    wanted: Import
    forwarded: bool = False


class _Loader:
    """Plays the part of Windows' loader for one wheel. Each DLL that it finds adds its own imports to a queue."""

    def __init__(self, wheel: Distribution, neighbours: Neighbours, system: Sequence[Distribution]) -> None:
        self._wheel = wheel
        self._neighbours = neighbours
        self._system = system
        self._nodes: dict[str, Linkage] = {}
        self._pending: deque[_PendingImport] = deque()
        self._followed_forwarders: set[tuple[str, Symbol, bool]] = set()
        self._extension_folders = {folder_of(path) for path in wheel.extensions}
        self._search = cache(self._search_uncached)

    def resolve_all(self) -> ImportGraph:
        """Find the provider of every import, starting at the wheel's binaries and following forwarded exports."""
        for binary in self._wheel.binaries:
            if binary.linkage:
                self._add_node(binary.path, binary.linkage)
        edges = []
        while self._pending:
            importer, wanted, forwarded = self._pending.popleft()
            dll = wanted.dll if "." in wanted.dll else f"{wanted.dll}.dll"
            provider = self._provider(importer, dll)
            edges.append(Edge(importer, dll, wanted.symbols, wanted.delayed, provider, forwarded))
            if provider.name in self._nodes:
                self._follow_forwarders(provider.name, wanted)
        return ImportGraph(self._nodes, tuple(edges))

    def _add_node(self, node: str, linkage: Linkage, *, follow_imports: bool = True) -> None:
        if node not in self._nodes:
            self._nodes[node] = linkage
            if follow_imports:
                self._pending.extend(_PendingImport(node, wanted) for wanted in linkage.imports)

    def _follow_forwarders(self, node: str, wanted: Import) -> None:
        """Queue an import for each wanted symbol that this DLL only passes on to another DLL."""
        forwarders = self._nodes[node].exports.forwarders
        symbols_by_dll = defaultdict(list)
        for symbol in wanted.symbols:
            use = (node, symbol, wanted.delayed)
            if symbol in forwarders and use not in self._followed_forwarders:
                self._followed_forwarders.add(use)
                next_dll, next_symbol = forwarded_to(forwarders[symbol])
                symbols_by_dll[next_dll].append(next_symbol)
        for dll, symbols in symbols_by_dll.items():
            self._pending.append(
                _PendingImport(node, Import(dll, tuple(symbols), wanted.delayed), forwarded=True)
            )

    def _provider(self, importer: str, dll: str) -> Provider:
        """Resolve one import. An API set comes first, then the importer's own folder, then every other place."""
        if is_listed(dll, "api-sets") and api_set_exists(dll):
            return Provider("windows")
        machine = self._nodes[importer].machine
        for_own_binary = importer in self._wheel.files
        if for_own_binary:
            beside = self._wheel.locate(posixpath.join(folder_of(importer), dll))
            if beside and self._is_for(beside, machine):
                return self._from_wheel(beside)
        return self._search(dll.lower(), machine, for_own_binary)

    def _search_uncached(self, dll: str, machine: str, for_own_binary: bool) -> Provider:
        """Look for a DLL that is not beside its importer, from the surest source to the least sure."""
        own_copies = sorted(self._wheel.named(dll), key=lambda path: not self._is_for(path, machine))
        usual_copy = next((path for path in own_copies if self._is_usual_folder(folder_of(path))), None)
        if usual_copy and self._is_searched(folder_of(usual_copy)):
            return self._from_wheel(usual_copy)
        if provider := self._from_platform(dll, machine):
            return provider

        declared = [provider for provider in self._declared_providers if provider.ships(dll)]
        # The ROCm SDK is on no search path. The wheel's binaries get its DLLs only if something preloads them.
        is_not_preloaded = bool(declared) and all(provider.obstacle(dll) for provider in declared)
        if not (is_not_preloaded and for_own_binary and self._wheel.kind != "folder"):
            node = self._from_neighbours(dll, machine)
            if node:
                return Provider("sibling", node)
        if own_copies:
            return self._from_unusual_folder(usual_copy or own_copies[0])
        return self._without_a_file(dll, machine, declared)

    def _from_platform(self, dll: str, machine: str) -> Provider | None:
        """Return the provider of a DLL of Windows, Python or Visual C++, and None for any other DLL."""
        if is_listed(dll, "redistributable") and self._system:
            return self._from_system(dll, machine, "windows")
        if is_listed(dll, "system", "redistributable"):
            return Provider("windows")
        if is_listed(dll, "python"):
            return Provider("python")
        if is_listed(dll, "debug"):
            return Provider("debug")
        return None

    def _without_a_file(self, dll: str, machine: str, declared: Sequence[DeclaredProvider]) -> Provider:
        """Judge a DLL that no distribution at hand provides. `declared` lists the packages known to ship it."""
        usable = [provider for provider in declared if not provider.obstacle(dll)]
        trusted = [provider for provider in usable if not provider.is_at_hand]
        for provider in trusted:
            if not provider.extra:
                return Provider("dependency", provider.requirement)
        if trusted:
            return Provider(
                "extra", trusted[0].requirement, f"only the extra '{trusted[0].extra}' requires it"
            )
        maker = maker_of(dll)
        if maker and not declared and self._neighbours.leaves_to_the_user(maker):
            return Provider("extra", maker, "the wheel imports that without requiring it")

        kind: ProviderKind = "driver" if is_listed(dll, "gpu-driver") else "missing"
        if declared and not usable:
            return Provider(kind, declared[0].requirement, declared[0].obstacle(dll))
        if kind == "driver" and self._system:
            return self._from_system(dll, machine, kind)
        return Provider(kind)

    @cached_property
    def _declared_providers(self) -> list[DeclaredProvider]:
        return declared_providers(self._wheel, self._neighbours.declared)

    def _from_wheel(self, path: str, doubt: str | None = None, *, is_hidden: bool = False) -> Provider:
        """Return one of the wheel's files as the provider. It joins the graph even if it has an odd suffix."""
        if linkage := self._wheel.binary(path).linkage:
            self._add_node(path, linkage)
        return Provider("wheel", path, doubt, is_hidden)

    def _is_for(self, path: str, machine: str) -> bool:
        linkage = self._wheel.binary(path).linkage
        return linkage is not None and linkage.machine == machine

    def _is_usual_folder(self, folder: str) -> bool:
        return folder in self._extension_folders or matches(folder, _LIBRARY_FOLDERS)

    def _is_searched(self, folder: str) -> bool:
        """Return whether Windows searches the folder for some import. checks/search_path.py asks for which."""
        return folder in self._extension_folders or is_added(folder, self._wheel, self._neighbours)

    def _from_unusual_folder(self, path: str) -> Provider:
        """Return a file of the wheel as the provider, with a doubt unless the code is seen to add its folder."""
        if self._is_searched(folder_of(path)):
            return self._from_wheel(path)
        folder = posixpath.dirname(path) or "the top folder"
        if self._may_change_search_path:
            return self._from_wheel(path, f"Windows does not search {folder} unless told to")
        return self._from_wheel(path, f"nothing adds {folder} to the DLL search path", is_hidden=True)

    @cached_property
    def _may_change_search_path(self) -> bool:
        return may_change_search_path(self._wheel, self._nodes.values())

    def _from_neighbours(self, dll: str, machine: str) -> str | None:
        """Add a neighbour's copy of the DLL to the graph, and return its node, or None if there is no copy.

        If no copy is for this machine, the last one is taken, so that the check of machines reports it.
        """
        copies = [copy for copy in self._neighbours.copies(dll) if self._neighbours.uses(copy.owner)]
        copies.sort(key=lambda copy: not matches(posixpath.dirname(copy.path), _LIBRARY_FOLDERS))
        for copy in copies:
            owner, path = copy
            linkage = owner.linkage(path)
            if linkage is None and owner in self._neighbours.given:
                message = f"Cannot read {path} in {owner.path}: {owner.binary(path).fault}."
                raise UsageError(message, "Give a valid copy with --with.")
            if linkage and (linkage.machine == machine or copy is copies[-1]):
                node = f"{owner.label}:{path}"
                # A distribution that is checked too reports the faults of its own imports.
                self._add_node(node, linkage, follow_imports=not owner.is_scanned)
                return node
        return None

    def _from_system(self, dll: str, machine: str, kind: ProviderKind) -> Provider:
        """Look in the real machine's folders for a DLL that only some machines have."""
        for folder in self._system:
            for path in folder.named(dll):
                linkage = folder.linkage(path)
                if linkage and linkage.machine == machine:
                    node = str(folder.path / path)
                    self._add_node(node, linkage, follow_imports=False)
                    return Provider(kind, node)
        # These folders say nothing about code for another machine, which has system folders of its own.
        return Provider("missing" if machine == "x64" else kind)
