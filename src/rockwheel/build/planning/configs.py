"""The combinations of a Python and GPU targets that a run builds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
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
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.sdk import Sdk


@dataclass(frozen=True)
class BuiltWheel:
    """A project that a later job builds on."""

    version: str
    wheels: tuple[Path, ...]
    """With its device wheels, if it was split."""

    @classmethod
    def of(cls, *wheels: Path) -> "BuiltWheel":
        return cls(str(parse_wheel_filename(wheels[0].name)[1]), wheels)


@dataclass(frozen=True)
class BuildConfig:
    """One Python and one choice of targets. Its projects build in order."""

    toolchain: Toolchain
    arch: Arch
    output: Path
    earlier: Mapping[str, BuiltWheel]
    """What the projects need and this run does not build."""


def choose_configs(
    settings: Settings, host: Host, unbuilt: Collection[str], install: InstallTarget | None
) -> tuple[list[BuildConfig], dict[str, HostError]]:
    """With the Pythons that were asked for and that this host lacks."""
    installed = (str(install.python) if host.windows else install.version) if install else None
    pythons, unavailable = [], {}
    for wanted in settings.python or [installed]:
        try:
            pythons.append(find_python(host, wanted))
        except HostError as error:
            unavailable[wanted or ""] = error
    if not pythons:
        raise next(iter(unavailable.values()))
    arches = cache(partial(_arches, settings, host))
    chosen = []
    for python in dict.fromkeys(pythons):
        sdk = discover_sdk(host, python, settings.sdk_site)
        outputs, toolchain = arches(sdk), discover(host, python, sdk)
        chosen += [(place, toolchain, *each) for place, each in enumerate(outputs.items())]
    # All Pythons of a target in a row, so that its kernels are compiled once.
    rows = [row[1:] for row in sorted(chosen, key=lambda row: row[0])]

    def is_excluded(toolchain: Toolchain, arch: Arch) -> bool:
        cell = (None, arch, toolchain.python.version)
        return any(excludes(rule, cell, toolchain.sdk.targets) for rule in settings.exclude)

    # Whoever asks for nothing but excluded jobs means to build them.
    rows = [row for row in rows if not is_excluded(*row[:2])] or rows
    if install and [toolchain.python.version for toolchain, _, _ in rows] != [install.version]:
        raise UsageError(
            f"--install takes one build, for Python {install.version}, which {install.python} is.",
            "Drop --python, and join several targets in one --arch, as in --arch gfx1100,gfx1201.",
        )
    configs = []
    for toolchain, arch, output in rows:
        earlier = {
            name: BuiltWheel.of(*earlier_wheels(name, toolchain.python.tag, output)) for name in unbuilt
        }
        configs.append(BuildConfig(toolchain, arch, output, earlier))
    return configs, unavailable


def _arches(settings: Settings, host: Host, sdk: Sdk) -> dict[Arch, Path]:
    """Each build's targets, with its output folder."""
    if settings.split and host.may_fetch and not sdk.device_targets:
        raise HostError(
            f"ROCm {sdk.version} has no device packages, so it cannot load the kernels of a split wheel.",
            "Drop --split, or install a newer SDK with `rockwheel install-rocm`.",
        )
    if settings.arch and not settings.split:
        arches = [parse_arch(host, text, sdk.targets) for text in settings.arch]
        return {arch: settings.output_dir / arch.folder for arch in arches}
    # A split build has one host wheel for all its targets.
    if text := ",".join(settings.arch) or settings.pytorch_rocm_arch:
        return {parse_arch(host, text, sdk.targets): settings.output_dir}
    if not sdk.targets:
        raise UsageError("No GPU target is given, and the SDK lists none.", "Name one, as in --arch gfx1201.")
    if (count := len(sdk.targets)) > 1:
        host.progress.warn(
            f"No --arch is given, so all {count} targets of the SDK will be built. Each kernel is then compiled "
            f"{count} times, which takes hours. For your own card, pass --arch native or, say, --arch gfx1201."
        )
    return {parse_arch(host, ",".join(sdk.targets), sdk.targets): settings.output_dir}
