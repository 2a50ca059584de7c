"""Tells which DLLs a wheel's dependencies are known to ship, for when their files are not at hand."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel import data
from rockwheel.formats.sources.rocm_init import FILE_NAME
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import dependencies
from rockwheel.verification.loading.known_dlls import matches

_PRELOAD_CALLS = rb"initialize_process|preload_libraries"


@dataclass(frozen=True)
class KnownPackage:
    """This is one entry of data/dependencies.toml, whose first lines explain the fields."""

    name: str
    requirements: Sequence[str]
    dlls: Sequence[str]
    own: Sequence[str]
    recognised_by: Sequence[str]
    preloads: Mapping[str, Sequence[str]]
    local_version: str
    brings: Sequence[str]

    def is_brought_by(self, requirement: Requirement) -> bool:
        """Return whether the requirement has one of this package's names, with the extra that the name needs."""
        requested_extras = {"", *map(canonicalize_name, requirement.extras)}
        for spelling in self.requirements:
            pattern, _, extra = spelling.removesuffix("]").partition("[")
            if matches(canonicalize_name(requirement.name), [pattern]) and extra in requested_extras:
                return True
        return False


@dataclass(frozen=True)
class DeclaredProvider:
    """This is a known package that a requirement brings."""

    requirement: str
    extra: str | None
    """The requirement applies only with this extra, or always if this is None."""
    package: KnownPackage
    is_at_hand: bool
    """If the package is at hand, its real files count and the table does not."""
    preloader: Distribution | None
    """This distribution has to preload the DLLs. It is None if the dependency loads them itself."""

    def ships(self, dll: str) -> bool:
        return matches(dll, self.package.dlls)

    def obstacle(self, dll: str) -> str | None:
        """Return why Windows would not find the DLL although it is installed, or None if it would."""
        if not self.package.preloads or self.preloader is None:
            return None
        init = self.preloader.rocm_init
        if init is None:
            if self.preloader.code.contains(_PRELOAD_CALLS):
                return None
            return f"the wheel has no {FILE_NAME} to preload it"
        short_names = [name for name, dlls in self.package.preloads.items() if matches(dll, dlls)]
        if init.preloads is None or set(short_names) & set(init.preloads):
            return None
        return f"{init.path} does not preload {' or '.join(short_names)}"


def declared_providers(wheel: Distribution, neighbours: Sequence[Distribution]) -> list[DeclaredProvider]:
    """Return the known packages that the wheel requires, itself or through the neighbours that it counts on."""
    dlls_at_hand: set[str] = set()
    for other in neighbours:
        dlls_at_hand.update(posixpath.basename(path) for path in other.libraries if other.files[path])
    packages_at_hand = {
        package.name
        for package in _known_packages().values()
        if any(matches(dll, package.recognised_by) for dll in dlls_at_hand)
    }
    providers: dict[tuple[str, Distribution | None, bool], DeclaredProvider] = {}
    for requirer in (wheel, *neighbours):
        for requirement, extra in dependencies(requirer, wheel):
            for package, preloader in _packages_brought(requirer, requirement):
                is_at_hand = package.name in packages_at_hand
                provider = DeclaredProvider(requirement.name, extra, package, is_at_hand, preloader)
                providers.setdefault((package.name, preloader, extra is None), provider)
    return list(providers.values())


def maker_of(dll: str) -> str | None:
    """Return the requirement whose own work this DLL is. A package that only bundles it does not count."""
    for package in _known_packages().values():
        if matches(dll, package.own):
            return package.requirements[0]
    return None


def _packages_brought(
    requirer: Distribution, requirement: Requirement
) -> Iterator[tuple[KnownPackage, Distribution | None]]:
    """Yield each known package that a requirement brings, with the distribution that has to preload it."""
    # A label such as `+rocm7.14` on the requirer or in its pin tells which build of torch is meant.
    labels = requirer.metadata.version.partition("+")[2] + str(requirement.specifier).partition("+")[2]
    for package in _known_packages().values():
        if package.is_brought_by(requirement) and package.local_version in labels:
            yield package, requirer
            for name in package.brings:
                yield _known_packages()[name], None


@cache
def _known_packages() -> dict[str, KnownPackage]:
    """Read the table of packages that are known to provide DLLs to a wheel that requires them."""
    return {
        name: KnownPackage(
            name=name,
            requirements=entry["requirements"],
            dlls=entry["dlls"],
            own=entry.get("own", entry["dlls"]),
            recognised_by=entry.get("recognised-by", entry["dlls"]),
            preloads=entry.get("preloads", {}),
            local_version=entry.get("local-version", ""),
            brings=entry.get("brings", ()),
        )
        for name, entry in data.load("dependencies").items()
    }
