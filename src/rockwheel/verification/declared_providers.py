"""Which DLLs a wheel's declared dependencies are known to provide."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.formats.rocm_init import FILE_NAME, RocmInit
from rockwheel.formats.wheel import Metadata, windows_markers
from rockwheel.verification.inventory import Inventory
from rockwheel.verification.known_dlls import matches
from rockwheel.verification.siblings import Sibling

Entry = Mapping[str, Any]
_UNTAGGED_PYTHON = "3.12"


@dataclass(frozen=True)
class DeclaredProvider:
    """A dependency that ships certain DLLs."""

    requirement: str
    extra: str | None
    entry: Entry
    rocm_init: RocmInit | None
    loads_itself: bool = False

    def obstacle(self, dll: str) -> str | None:
        """Why the DLL would not be found although it is installed."""
        preloads = self.entry.get("preloads")
        if not preloads or self.loads_itself:
            return None
        if self.rocm_init is None:
            return f"the wheel has no {FILE_NAME} to preload it"
        loaders = [name for name, dlls in preloads.items() if matches(dll, dlls)]
        if self.rocm_init.preloads is None or set(loaders) & set(self.rocm_init.preloads):
            return None
        return f"{self.rocm_init.path} does not preload {' or '.join(loaders)}"


def requirements(metadata: Metadata, inventory: Inventory) -> Iterator[tuple[Requirement, str | None]]:
    """What is required on the wheel's platform, each with the extra that it takes, if any."""
    tagged = (tag.interpreter[3:] for tag in inventory.name.tags if tag.interpreter[2:3] == "3")
    minors = [int(minor) for minor in tagged if minor.isdecimal()]
    python = f"3.{min(minors)}" if minors else _UNTAGGED_PYTHON
    markers = windows_markers(python, *inventory.machines[:1])
    for requirement in metadata.requires:
        for extra in ("", *metadata.extras):
            try:
                applies = not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})
            except (ValueError, KeyError):
                applies = False
            if applies:
                yield requirement, extra or None
                break


def promises(inventory: Inventory, siblings: Sequence[Sibling]) -> list[DeclaredProvider]:
    """Those of the wheel and of its sibling wheels. A dependency that is itself given promises nothing."""
    table: Mapping[str, Entry] = data.load("dependencies")
    unseen = {name: entry for name, entry in table.items() if not _is_given(entry, siblings)}
    wheels = [(inventory.metadata, inventory.rocm_init)]
    wheels += [(sibling.metadata, sibling.rocm_init) for sibling in siblings if sibling.metadata]
    found = []
    for metadata, rocm_init in wheels:
        for requirement, extra in requirements(metadata, inventory):
            local = "".join(text.partition("+")[2] for text in (metadata.version, str(requirement.specifier)))
            for entry in unseen.values():
                if _is_required(entry, requirement) and entry.get("local-version", "") in local:
                    brought = [unseen[name] for name in entry.get("brings", ()) if name in unseen]
                    found.append(DeclaredProvider(requirement.name, extra, entry, rocm_init))
                    found += [
                        DeclaredProvider(requirement.name, extra, other, None, True) for other in brought
                    ]
    return found


def shipper_of(dll: str) -> str | None:
    """A requirement that is known to bring this DLL."""
    entries = data.load("dependencies").values()
    return next((entry["requirements"][0] for entry in entries if matches(dll, entry["dlls"])), None)


def _is_required(entry: Entry, requirement: Requirement) -> bool:
    extras = {"", *map(canonicalize_name, requirement.extras)}
    spellings = (spelling.removesuffix("]").partition("[") for spelling in entry["requirements"])
    name = canonicalize_name(requirement.name)
    return any(matches(name, [pattern]) and extra in extras for pattern, _, extra in spellings)


def _is_given(entry: Entry, siblings: Sequence[Sibling]) -> bool:
    marks = entry.get("recognised-by", entry["dlls"])
    files = (path for sibling in siblings for path in sibling.files if path.lower().endswith(".dll"))
    return any(matches(posixpath.basename(path), marks) for path in files)
