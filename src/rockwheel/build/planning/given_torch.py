"""Finds the torch that --torch names, as wheels, and refuses an SDK that is not that torch's."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rockwheel.build.planning.inputs import with_device_wheels
from rockwheel.build.planning.install_target import find_install_target
from rockwheel.build.planning.installed_wheels import InstalledProject, installed_projects
from rockwheel.config.extensions import TORCH
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.targets import Arch, processor
from rockwheel.core.versions import age, amd_suffix, labelled_sdk, sortable_suffix
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import Metadata, parse_name, read_metadata, wheels_in, windows_markers
from rockwheel.release.wheel_sets import required_wheels
from rockwheel.system.files import link_or_copy, replacing
from rockwheel.system.host import Host
from rockwheel.system.pip import download_wheel
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import private_folder
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.python import python_version
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION
from rockwheel.toolchain.sdk import Sdk

_WHAT_IT_TAKES = "Give torch's wheel, a folder with that wheel, an environment that has torch, or a version."


@dataclass(frozen=True)
class GivenTorch(ABC):
    """Represents the value of --torch. There is a subclass for each of its forms."""

    settings: Settings
    host: Host

    def python(self) -> str | None:
        """Return the Python to build for if the user names none, or None if this torch leaves that open."""
        return None

    @abstractmethod
    def wheels(self, toolchain: Toolchain, arch: Arch) -> list[Path]:
        """Return torch's wheel for a Python and its SDK, and then the wheels that no public index has for it."""

    @property
    def _store(self) -> Path:
        """Return the folder that keeps the wheels which rockwheel has packed or downloaded."""
        return self.settings.work_dir / "given-torch"

    def _check_python(self, tags: frozenset[Tag], toolchain: Toolchain) -> None:
        if not _suits(tags, toolchain):
            raise UsageError(
                f"--torch {self.settings.torch} is for {min(map(str, tags))}, and this build is for "
                f"{toolchain.python.tag}.",
                "Give a torch for Windows and for the Python of --python or --install.",
            )


def find_given_torch(settings: Settings, host: Host) -> GivenTorch:
    """Tell which form --torch has. A path that exists beats a version of the same spelling."""
    text = settings.torch or ""
    path = Path(text).expanduser().absolute()
    if path.is_file() and path.suffix == ".whl":
        if parse_name(path).name != TORCH:
            raise UsageError(f"--torch {text} is a wheel of {parse_name(path).name}.", _WHAT_IT_TAKES)
        return _TorchWheel(settings, host, path)
    # The path may be that of the environment, of its python.exe, or of its site-packages.
    prefixes = [path.parent, path.parent.parent] if path.is_file() else [path]
    for site in (*(prefix / "Lib/site-packages" for prefix in prefixes), path):
        projects = installed_projects(site)
        if TORCH in projects:
            return _TorchEnvironment(settings, host, projects)
    if (path / "pyvenv.cfg").exists() or (path / "Lib/site-packages").exists() or path.suffix == ".exe":
        raise UsageError(
            f"--torch {text} is not a Windows environment that has torch.",
            "Install a ROCm build of torch there, or give its wheel or its version.",
        )
    if path.is_dir():
        return _TorchFolder(settings, host, path)
    try:
        return _TorchVersion(settings, host, Version(re.sub(r"^torch\s*==", "", text)))
    except InvalidVersion:
        fault = "is not a wheel" if path.exists() else "does not exist, and is not a version"
        raise UsageError(f"--torch {text} {fault}.", _WHAT_IT_TAKES) from None


@dataclass(frozen=True)
class _TorchWheel(GivenTorch):
    wheel: Path

    def python(self) -> str | None:
        return _python_of(parse_name(self.wheel).tags)

    def wheels(self, toolchain: Toolchain, arch: Arch) -> list[Path]:
        self._check_python(parse_name(self.wheel).tags, toolchain)
        check_sdk(read_metadata(self.wheel), toolchain.sdk)
        return _with_neighbours(self.wheel)


@dataclass(frozen=True)
class _TorchFolder(GivenTorch):
    """Takes the newest torch that fits from a folder. In an output folder, a target has a folder of its own."""

    folder: Path

    def python(self) -> str | None:
        wheels = _torch_wheels([self.folder, *self.folder.glob("gfx*")])
        pythons = {_python_of(parse_name(wheel).tags) for wheel in wheels}
        return pythons.pop() if len(pythons) == 1 else None

    def wheels(self, toolchain: Toolchain, arch: Arch) -> list[Path]:
        wheels = _torch_wheels([self.folder, self.folder / arch.folder])
        candidates = [wheel for wheel in wheels if _suits(parse_name(wheel).tags, toolchain)]
        if not candidates:
            found = f" It has {', '.join(wheel.name for wheel in wheels)}." if wheels else ""
            raise UsageError(
                f"--torch {self.folder} has no wheel of torch for {toolchain.python.tag} and {arch.label}.{found}",
                f"{_WHAT_IT_TAKES} Check --python and --arch too.",
            )
        candidates.sort(key=lambda wheel: age(parse_name(wheel).version))
        for_this_sdk = [wheel for wheel in candidates if _is_built_for(read_metadata(wheel), toolchain.sdk)]
        newest = (for_this_sdk or candidates)[-1]
        check_sdk(read_metadata(newest), toolchain.sdk)
        return _with_neighbours(newest)


@dataclass(frozen=True)
class _TorchEnvironment(GivenTorch):
    """Packs an installed torch into a wheel, so that the build and its checks never touch the environment."""

    projects: dict[str, InstalledProject]

    def python(self) -> str | None:
        if self.host.windows:
            with suppress(UsageError):  # The SDK may be installed in this very Python.
                return str(find_install_target(str(self.projects[TORCH].site.parents[1])).python)
        return _python_of(self.projects[TORCH].tags)

    def wheels(self, toolchain: Toolchain, arch: Arch) -> list[Path]:
        torch = self.projects[TORCH]
        self._check_python(torch.tags, toolchain)
        check_sdk(torch.metadata, toolchain.sdk)
        required = {canonicalize_name(requirement.name) for requirement in torch.metadata.requires}
        others = [
            project
            for name, project in self.projects.items()
            if name != TORCH
            and (name in required or host_project(name) == TORCH)
            and _is_on_no_public_index(name, project.metadata.version)
        ]
        return [project.as_wheel(self.host, self._store) for project in (torch, *others)]


@dataclass(frozen=True)
class _TorchVersion(GivenTorch):
    """Downloads a version from the index, once for each Python, SDK and choice of targets."""

    version: Version

    def wheels(self, toolchain: Toolchain, arch: Arch) -> list[Path]:
        request = [
            str(self.version),
            self.settings.index,
            toolchain.python.tag,
            toolchain.sdk.version,
            arch.targets,
        ]
        folder = self._store / fingerprint(request)[:12]
        if not self.host.may_fetch and not folder.exists():
            return [folder / f"{TORCH}-{self.version}-{toolchain.python.tag}.whl"]
        if not folder.exists():
            self.host.progress.update(f"downloading torch {self.version}")
            torch = self._download_torch(toolchain)
            metadata = read_metadata(torch)
            check_sdk(metadata, toolchain.sdk)
            device_wheels = [
                self._download(pin, toolchain) for pin in _device_pins(metadata, toolchain, arch)
            ]
            self._keep([torch, *device_wheels], folder)
        return with_device_wheels(_torch_wheels([folder])[0])

    def _download_torch(self, toolchain: Toolchain) -> Path:
        """Download the build for this SDK, in either spelling of its label, or else the one that pip prefers."""
        if re.fullmatch(r"\d+\.\d+", str(self.version)):
            return self._download(f"{TORCH}=={self.version}.*", toolchain)
        if not self.version.local:
            for suffix in (sortable_suffix(toolchain.sdk.version), amd_suffix(toolchain.sdk.version)):
                with suppress(HostError):
                    return self._download(f"{TORCH}=={self.version}{suffix}", toolchain)
        return self._download(f"{TORCH}=={self.version}", toolchain)

    def _download(self, requirement: str, toolchain: Toolchain) -> Path:
        return download_wheel(
            self.host, requirement, toolchain.python.version, "win_amd64", self.settings.index
        )

    def _keep(self, wheels: Iterable[Path], folder: Path) -> None:
        """Make `folder` with all these wheels at once, unless another build has just done so."""
        with self.host.lock(private_folder(self._store) / "lock", "the given torch"):
            if not folder.exists():
                with replacing(folder) as scratch:
                    scratch.mkdir()
                    for wheel in wheels:
                        link_or_copy(wheel, scratch / wheel.name)


def _device_pins(torch: Metadata, toolchain: Toolchain, arch: Arch) -> set[str]:
    """Return the requirements by which a split torch gets its kernels for these targets."""
    markers = windows_markers(toolchain.python.version)
    pins = set()
    for target in arch.targets:
        for requirement in torch.requires:
            with_extra = {**markers, "extra": f"device-{processor(target)}"}
            applies = requirement.marker is None or requirement.marker.evaluate(with_extra)
            if applies and is_device_project(requirement.name):
                pins.add(f"{requirement.name}{requirement.specifier}")
    return pins


def check_sdk(torch: Metadata, sdk: Sdk) -> None:
    """Raise an error unless this torch was built with this SDK. A dry run's placeholder for an SDK passes."""
    wanted = _sdk_of(torch)
    if wanted is None:
        raise UsageError(
            f"torch {torch.version} is not built for ROCm: neither its version nor its requirements name an SDK.",
            "Give --torch a ROCm build. For a version, name AMD's index or your own with --index-url.",
        )
    if sdk.root.exists() and not _is_built_for(torch, sdk):
        raise HostError(
            f"torch {torch.version} is built for ROCm {wanted}, and the SDK in {sdk.site} is {sdk.version}. "
            "An extension must be compiled with the SDK of its torch.",
            f"Run `rockwheel install-rocm --rocm-sdk-version {wanted}` with your --arch and --index-url, "
            f"or give --torch a build for ROCm {sdk.version}.",
        )


def _sdk_of(torch: Metadata) -> str | None:
    """Return the version of the SDK that a torch pins, or else the one that its label names."""
    for requirement in torch.requires:
        if canonicalize_name(requirement.name) == SDK_DISTRIBUTION:
            for clause in requirement.specifier:
                if clause.operator == "==" and "*" not in clause.version:
                    return clause.version
    with suppress(InvalidVersion):
        return labelled_sdk(Version(torch.version))
    return None


def _is_built_for(torch: Metadata, sdk: Sdk) -> bool:
    wanted = _sdk_of(torch)
    return wanted is not None and Version(wanted) == Version(sdk.version)


def _suits(tags: frozenset[Tag], toolchain: Toolchain) -> bool:
    return not tags.isdisjoint(parse_tag(toolchain.python.tag))


def _python_of(tags: frozenset[Tag]) -> str | None:
    return python_version(min(tag.interpreter for tag in tags))


def _torch_wheels(folders: Iterable[Path]) -> list[Path]:
    return [wheel for folder in folders for wheel in wheels_in(folder) if parse_name(wheel).name == TORCH]


def _with_neighbours(torch: Path) -> list[Path]:
    """Return a wheel of torch, its device wheels, and what it requires of the private wheels in its folder."""
    private_wheels = [
        wheel
        for wheel in wheels_in(torch.parent)
        if _is_on_no_public_index(parse_name(wheel).name, str(parse_name(wheel).version))
    ]
    return [*with_device_wheels(torch), *required_wheels(torch, private_wheels)]


def _is_on_no_public_index(project: str, version: str) -> bool:
    """Return whether a project must come with its torch. The SDK never does, since the build has its own."""
    if project == SDK_DISTRIBUTION or project.startswith(f"{SDK_DISTRIBUTION}-sdk-"):
        return False
    return "+" in version or project.startswith(("rocm-", "amd-"))
