"""Chooses the combinations of a Python and GPU targets that a run builds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from rockwheel.build.nightly.matrix import excludes
from rockwheel.build.planning.inputs import earlier_wheels
from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.targets import Arch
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
) -> tuple[list[BuildConfig], dict[str, HostError]]:
    """Return the build configurations, and an error for each Python that is missing.

    `built_elsewhere` names the projects whose wheels must already lie in the output folder.
    """
    pythons, missing_pythons = _find_pythons(settings, host, install)
    all_configs = _combine(settings, host, pythons)
    # Whoever asks for nothing but excluded jobs means to build them.
    configs = [config for config in all_configs if not _is_excluded(config, settings)] or all_configs
    if install and [config.toolchain.python.version for config in configs] != [install.version]:
        raise UsageError(
            f"--install takes one build, and {install.python} needs it to be for Python {install.version}.",
            "Drop --python, and join several targets in one --arch, as in --arch gfx1100,gfx1201.",
        )
    return [_with_earlier_wheels(config, built_elsewhere) for config in configs], missing_pythons


def _find_pythons(
    settings: Settings, host: Host, install: InstallTarget | None
) -> tuple[list[TargetPython], dict[str, HostError]]:
    """Return the Pythons to build for, and an error for each that is missing. At least one must be found."""
    default = None
    if install:
        default = str(install.python) if host.windows else install.version
    pythons = []
    missing_pythons = {}
    for wanted in settings.python or [default]:
        try:
            pythons.append(find_python(host, wanted))
        except HostError as error:
            missing_pythons[wanted or ""] = error
    if not pythons:
        raise next(iter(missing_pythons.values()))
    return list(dict.fromkeys(pythons)), missing_pythons


def _combine(settings: Settings, host: Host, pythons: Sequence[TargetPython]) -> list[BuildConfig]:
    """Pair each Python with each choice of targets.

    All Pythons of one choice come in a row, so that its kernels are compiled only once.
    """
    outputs_by_sdk: dict[Sdk, dict[Arch, Path]] = {}
    configs_by_arch: dict[Arch, list[BuildConfig]] = {}
    for python in pythons:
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


def _with_earlier_wheels(config: BuildConfig, projects: Collection[str]) -> BuildConfig:
    """Add the wheels of these projects, which lie in the configuration's output folder."""
    tag = config.toolchain.python.tag
    earlier = {name: BuiltWheel.of(*earlier_wheels(name, tag, config.output)) for name in projects}
    return replace(config, earlier=earlier)
