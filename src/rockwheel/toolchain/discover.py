"""Gathers the parts of a toolchain into one value, which has the same shape on Windows and on a cross host."""

import os
import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.toolchain.llvm import Llvm, find_llvm, hip_clang_folder
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.python import TargetPython
from rockwheel.toolchain.sdk import Sdk, find_sdk
from rockwheel.toolchain.wine import Launcher, find_launcher

Part = TypeVar("Part")
_PLACEHOLDER_ROOT = Path("<ROCm SDK>")
_PLACEHOLDER_SDK = Sdk(
    version="0.0.0",
    targets=(),
    root=_PLACEHOLDER_ROOT,
    bin=_PLACEHOLDER_ROOT / "bin",
    cmake=_PLACEHOLDER_ROOT / "lib/cmake",
    site=_PLACEHOLDER_ROOT,
)


@dataclass(frozen=True)
class Toolchain:
    """Holds every tool that building and testing a wheel for one Python needs."""

    python: TargetPython
    sdk: Sdk
    llvm: Llvm
    launcher: Launcher | None
    """The launcher runs Windows programs. It is None on a cross host without Wine."""
    environment: Mapping[str, str]
    """These variables make CMake and the compiler target Windows."""
    path: tuple[str, ...]
    """These folders go on the build's PATH."""
    build_python: Path
    """A job's build environment is made from this interpreter."""
    inherited_packages: tuple[str, ...]
    """The build environment may use the packages in these folders as its own."""

    @property
    def build_tools(self) -> list[str]:
        """Return the names and versions of the inherited packages that take part in making a wheel."""
        names = []
        for site in self.inherited_packages:
            for package in ("cmake", "scikit_build_core", "setuptools"):
                names += [path.name for path in Path(site).glob(f"{package}-*.dist-info")]
        return names


def sdk_pythons(host: Host, python: TargetPython) -> list[Path]:
    """Return the Pythons in which to look for the SDK. rockwheel's own is first, as `install-rocm` uses it."""
    pythons = [Path(sys.executable)]
    if host.windows and python.executable not in pythons:
        pythons.append(python.executable)
    return pythons


def discover_sdk(host: Host, python: TargetPython, site: Path | None) -> Sdk:
    """Find the ROCm SDK. A dry run on a machine without one gets a placeholder."""
    return _or_placeholder(host, lambda: find_sdk(host, sdk_pythons(host, python), site), _PLACEHOLDER_SDK)


def discover(host: Host, python: TargetPython, sdk: Sdk) -> Toolchain:
    """Find the compiler and Visual Studio's files that go with this Python and this SDK."""
    variables = _or_placeholder(host, lambda: msvc_environment(host), {"VCTOOLSREDISTDIR": "<VC redist>"})
    path = (variables.pop("PATH", "") or host.variable("PATH")).split(os.pathsep)
    has_sdk = sdk is not _PLACEHOLDER_SDK

    sdk_llvm_bin = sdk.root / "lib/llvm/bin"
    if has_sdk:
        llvm = find_llvm(host, sdk_llvm_bin)
        variables["HIP_CLANG_PATH"] = hip_clang_folder(host, llvm).as_posix()
    else:
        llvm = Llvm(sdk_llvm_bin, ".exe")
        variables["HIP_CLANG_PATH"] = sdk_llvm_bin.as_posix()
    if llvm.bin != sdk_llvm_bin:
        path.insert(0, str(llvm.bin))

    build_python, inherited_packages = python.executable, []
    if has_sdk and not host.windows:
        # A Windows Python cannot drive a Linux compiler. rockwheel's own Python does, with its build tools.
        build_python = Path(sys.executable)
        inherited_packages = [
            entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")
        ]
        path = [*_own_build_tool_folders(), *path]
        variables |= {
            "CMAKE_TOOLCHAIN_FILE": str(data.bundled("cmake") / "windows-clang-cl.toolchain.cmake"),
            "ROCKWHEEL_LLVM_BIN": str(llvm.bin),
            "ROCKWHEEL_PYTHON_PREFIX": str(python.executable.parent),
        }
    return Toolchain(
        python=python,
        sdk=sdk,
        llvm=llvm,
        launcher=find_launcher(host),
        environment=variables,
        path=tuple(path),
        build_python=build_python,
        inherited_packages=tuple(inherited_packages),
    )


def _or_placeholder(host: Host, find: Callable[[], Part], placeholder: Part) -> Part:
    """Call `find`. If it fails in a dry run, warn and use the placeholder, so that the plan is still shown."""
    try:
        return find()
    except HostError as error:
        if host.may_fetch:
            raise
        host.progress.warn(f"{error.message} The plan shows a placeholder. {error.fix}")
        return placeholder


def _own_build_tool_folders() -> list[str]:
    """Return the folders of the CMake and the ninja that rockwheel depends on, which need not be on PATH."""
    folders = []
    cmake_package = find_spec("cmake")  # Importing it would take a tenth of a rebuild's time.
    if cmake_package and cmake_package.origin:
        folders.append(str(Path(cmake_package.origin).parent / "data" / "bin"))
    return [*folders, str(_own_ninja_folder())]


def _own_ninja_folder() -> Path:
    """Return the folder of the ninja that was installed with rockwheel."""
    scripts = Path(sysconfig.get_path("scripts"))
    if (scripts / "ninja").is_file():
        return scripts
    from importlib.metadata import files

    # ninja was installed with --user, or into an environment that this one inherits.
    for file in files("ninja") or ():
        if file.name == "ninja":
            return Path(file.locate()).resolve().parent
    return scripts
