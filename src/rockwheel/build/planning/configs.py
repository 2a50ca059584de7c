"""Chooses the combinations of a Python and GPU targets that a run builds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from rockwheel.build.nightly.matrix import excludes
from rockwheel.build.planning.given_torch import GivenTorch, check_sdk, find_given_torch
from rockwheel.build.planning.inputs import earlier_wheels
from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.config.extensions import TORCH
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, RockwheelError, UsageError
from rockwheel.core.targets import Arch
from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import Toolchain, discover, discover_sdk
from rockwheel.toolchain.gpus import parse_arch
from rockwheel.toolchain.python import TargetPython, find_python
from rockwheel.toolchain.sdk import Sdk


@dataclass(frozen=True)
class BuiltWheel:
    """Describes a finished project that a later job builds on."""

    version: str
    wheels: tuple[Path, ...]
    """The main wheel comes first, and its device wheels follow if it was split."""

    @classmethod
    def of(cls, *wheels: Path) -> "BuiltWheel":
        """Describe these wheels, taking the version from the first one's name."""
        _, version, _, _ = parse_wheel_filename(wheels[0].name)
        return cls(str(version), wheels)


@dataclass(frozen=True)
class BuildConfig:
    """Pairs one Python with one choice of targets. Every project of the run is built for it, in order."""

    toolchain: Toolchain
    arch: Arch
    output: Path
    earlier: Mapping[str, BuiltWheel] = field(default_factory=dict)
    """The run's projects need these, and the run does not build them."""


def choose_configs(
    settings: Settings, host: Host, built_elsewhere: Collection[str], install: InstallTarget | None
) -> tuple[list[BuildConfig], dict[str, RockwheelError]]:
    """Return the build configurations, and an error for each Python that cannot be built for.

    `built_elsewhere` names the projects whose wheels must come from --torch, or already lie in the output folder.
    """
    given_torch = find_given_torch(settings, host) if settings.torch else None
    if given_torch and TORCH not in built_elsewhere:
        host.progress.warn(
            "No project of this run is built against torch, so --torch is ignored. If one must be, "
            'give it a recipe with `needs = ["torch"]`.'
        )
        given_torch = None
    failures: dict[str, RockwheelError] = {}
    pythons = _find_pythons(settings, host, _default_python(host, install, given_torch), failures)
    all_configs = _combine(settings, host, pythons, failures)
    # Whoever asks for nothing but excluded jobs means to build them.
    wanted = [config for config in all_configs if not _is_excluded(config, settings)] or all_configs
    if install and wanted and [config.toolchain.python.version for config in wanted] != [install.version]:
        raise UsageError(
            f"--install takes one build, and {install.python} needs it to be for Python {install.version}.",
            "Drop --python, and join several targets in one --arch, as in --arch gfx1100,gfx1201.",
        )
    configs = []
    for config in wanted:
        with _noting_failure(config.toolchain.python.version, failures):
            with_wheels = _with_earlier_wheels(config, built_elsewhere, given_torch)
            if settings.project and TORCH in built_elsewhere and not given_torch:
                check_sdk(read_metadata(with_wheels.earlier[TORCH].wheels[0]), config.toolchain.sdk)
            configs.append(with_wheels)
    configs = [config for config in configs if config.toolchain.python.version not in failures]
    if not configs:
        raise next(iter(failures.values()))
    return configs, failures


@contextmanager
def _noting_failure(python: str, failures: dict[str, RockwheelError]) -> Iterator[None]:
    """Note an error in the block as this Python's, so that it does not cost the other Pythons their wheels."""
    try:
        yield
    except RockwheelError as error:
        failures.setdefault(python, error)


def _default_python(host: Host, install: InstallTarget | None, torch: GivenTorch | None) -> str | None:
    """Return the Python to build for without --python: that of --install, or else that of --torch."""
    if install:
        return str(install.python) if host.windows else install.version
    return torch.python() if torch else None


def _find_pythons(
    settings: Settings, host: Host, default: str | None, failures: dict[str, RockwheelError]
) -> list[TargetPython]:
    """Return the Pythons to build for, and add an error to `failures` for each that is missing."""
    pythons = []
    for wanted in settings.python or [default]:
        try:
            pythons.append(find_python(host, wanted))
        except HostError as error:
            failures[wanted or ""] = error
    return list(dict.fromkeys(pythons))


def _combine(
    settings: Settings, host: Host, pythons: Sequence[TargetPython], failures: dict[str, RockwheelError]
) -> list[BuildConfig]:
    """Pair each Python with each choice of targets, and add an error to `failures` for each that lacks a tool.

    All Pythons of one choice come in a row, so that its kernels are compiled only once.
    """
    outputs_by_sdk: dict[Sdk, dict[Arch, Path]] = {}
    configs_by_arch: dict[Arch, list[BuildConfig]] = {}
    for python in pythons:
        with _noting_failure(python.version, failures):
            sdk = discover_sdk(host, python, settings.sdk_site)
            if sdk not in outputs_by_sdk:
                outputs_by_sdk[sdk] = _choose_targets(settings, host, sdk)
            toolchain = discover(host, python, sdk)
            for arch, output in outputs_by_sdk[sdk].items():
                configs_by_arch.setdefault(arch, []).append(BuildConfig(toolchain, arch, output))
    return [config for configs in configs_by_arch.values() for config in configs]


def _choose_targets(settings: Settings, host: Host, sdk: Sdk) -> dict[Arch, Path]:
    """Return each choice of targets that gets a build of its own, with its output folder."""
    if settings.split and host.may_fetch and not sdk.device_targets:
        raise HostError(
            f"ROCm {sdk.version} has no device packages, so it cannot load the kernels of a split wheel.",
            "Drop --split, or install a newer SDK with `rockwheel install-rocm`.",
        )
    if settings.arch and not settings.split:
        arches = [parse_arch(host, text, sdk.targets) for text in settings.arch]
        return {arch: settings.output_dir / arch.folder for arch in arches}

    # All other cases give one build. A split build has one host wheel for all its targets.
    targets = ",".join(settings.arch) or settings.pytorch_rocm_arch
    if not targets:
        if not sdk.targets:
            raise UsageError(
                "No GPU target is given, and the SDK lists none.", "Name one, as in --arch gfx1201."
            )
        count = len(sdk.targets)
        if count > 1:
            host.progress.warn(
                f"No --arch is given, so all {count} targets of the SDK will be built. Each kernel is then "
                f"compiled {count} times, which takes hours. For your own card, pass --arch native or, say, "
                "--arch gfx1201."
            )
        targets = ",".join(sdk.targets)
    return {parse_arch(host, targets, sdk.targets): settings.output_dir}


def _is_excluded(config: BuildConfig, settings: Settings) -> bool:
    """Return whether one of the settings' `exclude` rules covers a configuration."""
    cell = (None, config.arch, config.toolchain.python.version)
    return any(excludes(rule, cell, config.toolchain.sdk.targets) for rule in settings.exclude)


def _with_earlier_wheels(
    config: BuildConfig, projects: Collection[str], given_torch: GivenTorch | None
) -> BuildConfig:
    """Add the wheels of these projects. Unless --torch gives them, they lie in the configuration's output folder."""
    earlier = {}
    for name in projects:
        if name == TORCH and given_torch:
            wheels = given_torch.wheels(config.toolchain, config.arch)
        else:
            wheels = earlier_wheels(name, config.toolchain.python.tag, config.output)
        earlier[name] = BuiltWheel.of(*wheels)
    return replace(config, earlier=earlier)
