"""Which DLLs a wheel's declared dependencies are known to provide."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.formats.sources.rocm_init import FILE_NAME
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import requirements
from rockwheel.verification.loading.known_dlls import matches

Entry = Mapping[str, Any]
_PRELOADS = rb"initialize_process|preload_libraries"


@dataclass(frozen=True)
class DeclaredProvider:
    """A dependency that ships certain DLLs."""

    requirement: str
    extra: str | None
    entry: Entry
    given: bool
    """It is at hand, so its own files count and the table does not."""
    loader: Distribution | None
    """Who has to preload its DLLs. None where the dependency does that itself."""

    def ships(self, dll: str) -> bool:
        return matches(dll, self.entry["dlls"])

    def obstacle(self, dll: str) -> str | None:
        """Why the DLL would not be found although it is installed."""
        preloads = self.entry.get("preloads")
        if not preloads or self.loader is None:
            return None
        init = self.loader.rocm_init
        if init is None:
            preloaded = self.loader.code.contains(_PRELOADS)
            return None if preloaded else f"the wheel has no {FILE_NAME} to preload it"
        loaders = [name for name, dlls in preloads.items() if matches(dll, dlls)]
        if init.preloads is None or set(loaders) & set(init.preloads):
            return None
        return f"{init.path} does not preload {' or '.join(loaders)}"


def declared_providers(wheel: Distribution, others: Sequence[Distribution]) -> list[DeclaredProvider]:
    """Those of the wheel, and of the distributions that it may count on."""
    table: Mapping[str, Entry] = data.load("dependencies")
    at_hand = {posixpath.basename(path) for other in others for path in other.libraries if other.files[path]}
    given = {
        name: any(matches(dll, entry.get("recognised-by", entry["dlls"])) for dll in at_hand)
        for name, entry in table.items()
    }
    found: dict[tuple[object, ...], DeclaredProvider] = {}
    for each in (wheel, *others):
        for requirement, extra in requirements(each, wheel):
            versions = (each.metadata.version, str(requirement.specifier))
            local = "".join(text.partition("+")[2] for text in versions)
            for name, entry in table.items():
                if _is_required(entry, requirement) and entry.get("local-version", "") in local:
                    for key, loader in ((name, each), *((other, None) for other in entry.get("brings", ()))):
                        provider = DeclaredProvider(requirement.name, extra, table[key], given[key], loader)
                        found.setdefault((key, loader, bool(extra)), provider)
    return list(found.values())


def maker_of(dll: str) -> str | None:
    """The requirement whose own DLL this is, as against one that only bundles it."""
    entries = data.load("dependencies").values()
    return next((it["requirements"][0] for it in entries if matches(dll, it.get("own", it["dlls"]))), None)


def _is_required(entry: Entry, requirement: Requirement) -> bool:
    extras = {"", *map(canonicalize_name, requirement.extras)}
    spellings = (spelling.removesuffix("]").partition("[") for spelling in entry["requirements"])
    name = canonicalize_name(requirement.name)
    return any(matches(name, [pattern]) and extra in extras for pattern, _, extra in spellings)
