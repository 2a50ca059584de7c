"""What every check is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.environment import Environment
from rockwheel.verification.distributions.neighbours import Neighbours
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.expectations import Expectations
from rockwheel.verification.loading.import_graph import ImportGraph
from rockwheel.verification.loading.loader import resolve_imports

Results = Iterator[Finding | Skipped]


class UserFix(str):
    """Advice for whoever installed a distribution. Any other fix is for whoever builds it."""


INSTALL_CPP_RUNTIME = UserFix("Run `winget install Microsoft.VCRedist.2015+.x64`.")
INSTALL_DRIVER = UserFix("Install the card's current driver.")


@dataclass(frozen=True)
class WheelSet:
    """One distribution under check, among those that are installed with it."""

    wheel: Distribution
    expect: Expectations
    given: tuple[Distribution, ...] = ()
    """Those that the caller says are there at run time."""
    together: tuple[Distribution, ...] = ()
    """Those that are checked with it, or installed beside it. They need not have to do with it."""
    environment: Environment | None = None

    @cached_property
    def others(self) -> tuple[Distribution, ...]:
        return (*self.given, *self.together)

    @property
    def all(self) -> tuple[Distribution, ...]:
        return (self.wheel, *self.others)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.wheel, self.given, self.together)

    @cached_property
    def graph(self) -> ImportGraph:
        system = self.environment.system if self.environment else ()
        return resolve_imports(self.wheel, self.neighbours, system)

    @cached_property
    def binaries(self) -> tuple[Binary, ...]:
        """The wheel's own, with those of any other suffix that one of them imports."""
        listed = [binary.path for binary in self.wheel.binaries]
        imported = [edge.provider.name for edge in self.graph.edges if edge.provider.kind == "wheel"]
        return tuple(map(self.wheel.binary, dict.fromkeys([*listed, *imported])))

    def pip_fix(self, arguments: str, purpose: str = "") -> UserFix:
        command = self.environment.pip(arguments) if self.environment else f"pip {arguments}"
        wheel, source = self.wheel, ""
        # Builds with a local version, and the ROCm SDK, are not on PyPI.
        if arguments.startswith("install") and (wheel.name.version.local or "rocm" in arguments):
            source = f", with the --index-url that {wheel.name.name} came from"
        return UserFix(f"Run `{command}`{purpose and f' {purpose}'}{source}.")

    def device_fix(self, target: str | None = None) -> UserFix | None:
        """For an installed distribution that lacks kernels: how to get them, if its metadata says."""
        name, extras = self.wheel.name, self.wheel.metadata.extras
        offered = any(extra.startswith("device-") for extra in extras)
        if not self.environment or not (offered or name.name.startswith("rocm-sdk-")):
            return None
        wanted = f"{name.name if offered else 'rocm'}[device-{processor(target or 'gfxN')}]=={name.version}"
        purpose = "" if target else "with your card's target from `rockwheel doctor`"
        return self.pip_fix(f'install "{wanted}"', purpose)

    def reinstall(self, other: Distribution | None = None) -> UserFix:
        it = other or self.wheel
        fix = self.pip_fix(f"install --force-reinstall --no-deps {it.name.name}=={it.name.version}")
        is_direct = f"{it.dist_info}/direct_url.json" in it.files
        return UserFix(f"{fix} If no index has it, name the file that it came from.") if is_direct else fix

    def how_to_add(self, project: str) -> str:
        return f"install {project}" if self.environment else f"add {project} with --with"


def some(words: Sequence[str], limit: int = 5) -> str:
    """A list for a message, cut where it would stop being read."""
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest
