"""Defines what every check is given, a `WheelSet`, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.environment import Environment
from rockwheel.verification.distributions.neighbours import Neighbours
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.loading.import_graph import ImportGraph
from rockwheel.verification.loading.known_dlls import is_listed
from rockwheel.verification.loading.loader import folder_of, resolve_imports

Results = Iterator[Finding | Skipped]


class UserFix(str):
    """This marks a fix as advice for whoever installed a distribution.

    Any other fix is for whoever builds it. `verify --installed` replaces those, since its reader cannot rebuild.
    """


INSTALL_CPP_RUNTIME = UserFix("Run `winget install Microsoft.VCRedist.2015+.x64`.")
INSTALL_DRIVER = UserFix("Install the card's current driver.")


@dataclass(frozen=True)
class Expectations:
    """This holds what the caller knows about a wheel that the file itself does not say."""

    targets: tuple[str, ...] = ()
    """These GPU targets must have code. If there are none, the report only lists what the wheel has."""
    siblings: tuple[Path, ...] = ()
    """The files of these wheels and folders are there at run time."""
    build_dir: Path | None = None
    """scikit-build-core built the wheel in this folder. Giving it turns on the check of install rules."""
    config_settings: Mapping[str, str] = field(default_factory=dict)
    build_env: Mapping[str, str] = field(default_factory=dict)
    required: tuple[str, ...] | None = None
    """These paths must ship, and a folder ends in `/`. With a `build_dir`, None means the DLLs and `_rocm_init.py`."""
    staged: Mapping[str, str] = field(default_factory=dict)
    """This maps a path to the SHA-256, in hexadecimal, that its file must have."""
    forbidden: tuple[str, ...] = ()
    """These paths must not ship."""
    allow: Sequence[Allowance] = ()
    explain_dead_imports: Callable[[], str] | None = None
    """This is called if there is a dead import. Unless its text is empty, that replaces the general fix."""


@dataclass(frozen=True)
class WheelSet:
    """A wheel set is the one distribution under check, `wheel`, with those that are installed beside it."""

    wheel: Distribution
    expect: Expectations
    given: tuple[Distribution, ...] = ()
    """The caller has promised that these are there at run time."""
    together: tuple[Distribution, ...] = ()
    """These are checked in the same run, or installed in the same environment. The wheel need not use them."""
    environment: Environment | None = None
    """This is set only for `verify --installed`."""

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
        """Return every import of the wheel's binaries, with the file or the package that provides it."""
        system = self.environment.system if self.environment else ()
        return resolve_imports(self.wheel, self.neighbours, system)

    @cached_property
    def binaries(self) -> tuple[Binary, ...]:
        """Return the wheel's binaries, including any file with another suffix that one of them imports."""
        by_suffix = [binary.path for binary in self.wheel.binaries]
        imported = [edge.provider.name for edge in self.graph.edges if edge.provider.kind == "wheel"]
        return tuple(map(self.wheel.binary, dict.fromkeys([*by_suffix, *imported])))

    @cached_property
    def loaded_with_extensions(self) -> set[str]:
        """Return the nodes of the graph that Windows loads when Python imports any of the extensions."""
        return self.graph.loaded_with(self.wheel.extensions)

    @cached_property
    def loaded_at_import(self) -> set[str]:
        """Return the nodes of the graph that importing the package loads at once, and not later on demand."""
        roots = []
        for binary in self.binaries:
            if binary.is_extension:
                if not self.wheel.code.imports_on_demand(installed_path(binary.path)):
                    roots.append(binary.path)
            elif binary.is_library and self.loads_whole_folder_of(binary.path):
                roots.append(binary.path)
        return self.graph.loaded_with(roots)

    def loads_whole_folder_of(self, path: str) -> bool:
        """Return whether importing the package loads every DLL in this file's folder, as torch does."""
        folder = folder_of(path)
        return is_listed(folder, "loaded-whole") or self.wheel.code.loads_whole(folder)

    def pip_fix(self, arguments: str, purpose: str = "") -> UserFix:
        """Return the advice to run pip with these arguments. `purpose` continues the sentence."""
        command = self.environment.pip(arguments) if self.environment else f"pip {arguments}"
        sentence = f"Run `{command}` {purpose}" if purpose else f"Run `{command}`"
        # Builds with a local version, and the ROCm SDK, are not on PyPI.
        if arguments.startswith("install") and (self.wheel.name.version.local or "rocm" in arguments):
            sentence += f", with the --index-url that {self.wheel.project} came from"
        return UserFix(f"{sentence}.")

    def device_fix(self, target: str | None = None) -> UserFix | None:
        """Return how to install the kernels that an installed distribution lacks, or None if no extra has them."""
        wheel = self.wheel
        has_device_extras = any(extra.startswith("device-") for extra in wheel.metadata.extras)
        if not self.environment or not (has_device_extras or wheel.project.startswith("rocm-sdk-")):
            return None
        project = wheel.project if has_device_extras else "rocm"
        requirement = f"{project}[device-{processor(target or 'gfxN')}]=={wheel.name.version}"
        purpose = "" if target else "with your card's target from `rockwheel doctor`"
        return self.pip_fix(f'install "{requirement}"', purpose)

    def rocm_build_fix(self, card: str) -> UserFix | None:
        """Return how to replace an installed distribution with a build for this card. A wheel has no such fix."""
        if not self.environment:
            return None
        command = self.environment.pip(f"install --force-reinstall --index-url URL {self.wheel.project}")
        return UserFix(f"Run `{command}`, with the URL of an index of ROCm builds for {card}.")

    def reinstall_fix(self, distribution: Distribution | None = None) -> UserFix:
        """Return the advice to install a distribution again, by default the one under check."""
        damaged = distribution or self.wheel
        fix = self.pip_fix(f"install --force-reinstall --no-deps {damaged.project}=={damaged.name.version}")
        if f"{damaged.dist_info}/direct_url.json" in damaged.files:
            return UserFix(f"{fix} If no index has it, name the file that it came from.")
        return fix

    def how_to_add(self, project: str) -> str:
        """Return a clause that tells the user how to bring another project into this check."""
        return f"install {project}" if self.environment else f"add {project} with --with"


def short_list(words: Sequence[str], limit: int = 5) -> str:
    """Join the first few words for a message, and say how many more there are."""
    shown = ", ".join(words[:limit])
    return f"{shown} and {len(words) - limit} more" if len(words) > limit else shown
