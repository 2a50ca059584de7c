"""Which of the distributions beside a wheel it may count on."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from packaging.utils import canonicalize_name

from rockwheel.verification.distributions.distribution import Distribution


class Neighbours:
    def __init__(
        self, wheel: Distribution, given: Sequence[Distribution], together: Sequence[Distribution]
    ) -> None:
        self._wheel, self.given, self._together = wheel, given, together

    @cached_property
    def declared(self) -> list[Distribution]:
        """Those that were given, that it requires in any way, or that install into its folders."""
        if self._wheel.kind == "folder":  # nothing says what it requires
            return [*self.given, *self._together]
        by_name = {other.name.name: other for other in self._together}
        sharing = [name for name, other in by_name.items() if other.packages & self._wheel.packages]
        found = [self._wheel, *self.given, *map(by_name.pop, sharing)]
        for each in found:
            names = (canonicalize_name(requirement.name) for requirement in each.metadata.requires)
            found += [by_name.pop(name) for name in names if name in by_name]
        return found[1:]

    def uses(self, other: Distribution) -> bool:
        """Many extensions do not require torch, and import it before they load their own binaries."""
        return other in self.declared or any(map(self._wheel.code.imports, sorted(other.packages)))

    def leaves_to_the_user(self, package: str) -> bool:
        """Whether the wheel imports a package that is neither its own nor at hand."""
        at_hand = any(package in each.packages for each in (self._wheel, *self.given, *self._together))
        return self._wheel.kind == "wheel" and not at_hand and self._wheel.code.imports(package)

    def copies(self, dll: str) -> Iterator[tuple[Distribution, str]]:
        """Empty files are left out: they provide nothing."""
        for other in (*self.given, *self._together):
            yield from ((other, path) for path in other.named(dll) if other.files[path])
