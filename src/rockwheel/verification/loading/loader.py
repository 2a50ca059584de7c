"""Resolves imports as Windows would. This machine's PATH is never consulted."""

import posixpath
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache, cached_property

from rockwheel.core.errors import UsageError
from rockwheel.formats.pe.exports import Symbol
from rockwheel.formats.pe.image import Import, Linkage, forwarded_to
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.neighbours import Neighbours
from rockwheel.verification.loading.declared_providers import DeclaredProvider, declared_providers, maker_of
from rockwheel.verification.loading.import_graph import Edge, ImportGraph, Provider, ProviderKind
from rockwheel.verification.loading.known_dlls import api_set_exists, is_listed, matches

# Folders that packages put on the DLL search path, by custom.
_LIBRARY_FOLDERS = ("*.libs", "*/lib", "*/libs", "*/library/bin")
_SEARCH_PATH_FUNCTIONS = {"AddDllDirectory", "SetDllDirectoryA", "SetDllDirectoryW"}


def resolve_imports(
    wheel: Distribution, neighbours: Neighbours, system: Sequence[Distribution] = ()
) -> ImportGraph:
    """`system` holds the folders of a real Windows machine, for what only some machines have."""
    loader = _Loader(wheel, neighbours, system)
    edges = []
    followed: set[tuple[str, Symbol, bool]] = set()
    while loader.pending:
        importer, wanted, forwarded = loader.pending.popleft()
        dll = wanted.dll if "." in wanted.dll else f"{wanted.dll}.dll"
        provider = loader.provider(importer, dll)
        edges.append(Edge(importer, dll, wanted.symbols, wanted.delayed, provider, forwarded))
        forwarders = loader.nodes[provider.name].exports.forwarders if provider.name in loader.nodes else {}
        onward = defaultdict(list)
        for symbol in wanted.symbols:
            use = (provider.name, symbol, wanted.delayed)
            if symbol in forwarders and use not in followed:
                followed.add(use)
                next_dll, next_symbol = forwarded_to(forwarders[symbol])
                onward[next_dll].append(next_symbol)
        for next_dll, symbols in onward.items():
            loader.pending.append((provider.name, Import(next_dll, tuple(symbols), wanted.delayed), True))
    return ImportGraph(loader.nodes, tuple(edges))


def folder_of(path: str) -> str:
    return posixpath.dirname(installed_path(path)).lower()


class _Loader:
    def __init__(self, wheel: Distribution, neighbours: Neighbours, system: Sequence[Distribution]) -> None:
        self.nodes: dict[str, Linkage] = {}
        self.pending: deque[tuple[str, Import, bool]] = deque()
        self._wheel, self._neighbours, self._system = wheel, neighbours, system
        self._search = cache(self._search_uncached)
        for binary in wheel.binaries:
            if binary.linkage:
                self._add(binary.path, binary.linkage)
        self._extension_folders = {folder_of(each.path) for each in wheel.binaries if each.is_extension}

    def provider(self, importer: str, dll: str) -> Provider:
        machine = self.nodes[importer].machine
        if is_listed(dll, "api-sets") and api_set_exists(dll):
            return Provider("windows")
        is_own = importer in self._wheel.files
        beside = self._wheel.locate(posixpath.join(folder_of(importer), dll)) if is_own else None
        if beside and self._fits(beside, machine):
            return self._own(beside)
        return self._search(dll.lower(), machine, is_own)

    def _search_uncached(self, dll: str, machine: str, for_own: bool) -> Provider:
        own = sorted(self._wheel.named(dll), key=lambda path: not self._fits(path, machine))
        if usual := next((path for path in own if self._is_usual(folder_of(path))), None):
            if self._is_searched(folder_of(usual)):
                return self._own(usual)
            own.insert(0, usual)
        if is_listed(dll, "redistributable") and self._system:
            return self._from_system(dll, machine, "windows")
        if is_listed(dll, "system", "redistributable"):
            return Provider("windows")
        if is_listed(dll, "python"):
            return Provider("python")
        if is_listed(dll, "debug"):
            return Provider("debug")
        declared = [each for each in self._declared if each.ships(dll)]
        usable = [each for each in declared if not each.obstacle(dll)]
        # The SDK is on no search path, so being there is not enough for the wheel's own binaries.
        blocked = for_own and declared and not usable and self._wheel.kind != "folder"
        if not blocked and (beside := self._from_neighbours(dll, machine)):
            return Provider("sibling", beside)
        if own:
            return self._off_the_usual_path(own[0])
        if unseen := sorted((each for each in usable if not each.given), key=lambda each: bool(each.extra)):
            name, extra = unseen[0].requirement, unseen[0].extra
            doubt = extra and f"only the extra '{extra}' requires it"
            return Provider("extra" if extra else "dependency", name, doubt)
        maker = maker_of(dll)
        if maker and not declared and self._neighbours.leaves_to_the_user(maker):
            return Provider("extra", maker, "the wheel imports that without requiring it")
        kind: ProviderKind = "driver" if is_listed(dll, "gpu-driver") else "missing"
        if declared and not usable:
            return Provider(kind, declared[0].requirement, declared[0].obstacle(dll))
        return self._from_system(dll, machine, kind) if kind == "driver" and self._system else Provider(kind)

    @cached_property
    def _declared(self) -> list[DeclaredProvider]:
        return declared_providers(self._wheel, self._neighbours.declared)

    def _add(self, node: str, linkage: Linkage, *, follow: bool = True) -> None:
        if node not in self.nodes:
            self.nodes[node] = linkage
            self.pending.extend((node, wanted, False) for wanted in linkage.imports if follow)

    def _own(self, path: str, doubt: str | None = None, hidden: bool = False) -> Provider:
        if linkage := self._wheel.binary(path).linkage:
            self._add(path, linkage)
        return Provider("wheel", path, doubt, hidden)

    def _fits(self, path: str, machine: str) -> bool:
        linkage = self._wheel.binary(path).linkage
        return bool(linkage and linkage.machine == machine)

    def _is_usual(self, folder: str) -> bool:
        return folder in self._extension_folders or matches(folder, _LIBRARY_FOLDERS)

    def _is_searched(self, folder: str) -> bool:
        if folder in self._extension_folders or self._wheel.code.adds(folder):
            return True
        package = folder.partition("/")[0]
        owners = (other for other in self._neighbours.declared if package in other.packages)
        return any(other.code.adds(folder) for other in owners)

    def _off_the_usual_path(self, path: str) -> Provider:
        if self._is_searched(folder_of(path)):
            return self._own(path)
        folder = posixpath.dirname(path) or "the top folder"
        if self._may_change_search_path:
            return self._own(path, f"Windows does not search {folder} unless told to")
        return self._own(path, f"nothing adds {folder} to the DLL search path", hidden=True)

    @cached_property
    def _may_change_search_path(self) -> bool:
        imports = (wanted for linkage in self.nodes.values() for wanted in linkage.imports)
        native = any(_SEARCH_PATH_FUNCTIONS.intersection(wanted.symbols) for wanted in imports)
        return native or self._wheel.code.loads_dlls

    def _from_neighbours(self, dll: str, machine: str) -> str | None:
        """The first copy for this machine; failing that the last, for the machine check to report."""
        copies = [copy for copy in self._neighbours.copies(dll) if self._neighbours.uses(copy[0])]
        copies.sort(key=lambda copy: not matches(posixpath.dirname(copy[1]), _LIBRARY_FOLDERS))
        for rank, (other, path) in enumerate(copies, 1):
            if not (linkage := other.linkage(path)):
                if other in self._neighbours.given:
                    message = f"Cannot read {path} in {other.path}: {other.binary(path).fault}."
                    raise UsageError(message, "Give a valid copy with --with.")
            elif linkage.machine == machine or rank == len(copies):
                # One that is checked itself reports its own faults.
                self._add(f"{other.label}:{path}", linkage, follow=not other.is_scanned)
                return f"{other.label}:{path}"
        return None

    def _from_system(self, dll: str, machine: str, kind: ProviderKind) -> Provider:
        for folder in self._system:
            for path in folder.named(dll):
                if (linkage := folder.linkage(path)) and linkage.machine == machine:
                    self._add(str(folder.path / path), linkage, follow=False)
                    return Provider(kind, str(folder.path / path))
        # The folders at hand say nothing of another machine type, which has its own.
        return Provider("missing" if machine == "x64" else kind)
