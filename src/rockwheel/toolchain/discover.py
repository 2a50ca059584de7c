"""Gathers the parts of a toolchain into one value, the same on Windows and on a cross host."""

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
_ROOT = Path("<ROCm SDK>")
_ABSENT_SDK = Sdk("0.0.0", (), _ROOT, _ROOT / "bin", _ROOT / "lib/cmake", _ROOT)


@dataclass(frozen=True)
class Toolchain:
    python: TargetPython
    sdk: Sdk
    llvm: Llvm
    launcher: Launcher | None
    environment: Mapping[str, str]
    """What makes CMake and the compiler target Windows."""
    path: tuple[str, ...]
    build_python: Path
    """The interpreter that a job's build environment is made from."""
    inherited_packages: tuple[str, ...]
    """Folders whose packages the build environment may use as its own."""

    @property
    def build_tools(self) -> list[str]:
        """The inherited packages that make the wheel, with their versions."""
        patterns = [f"{name}-*.dist-info" for name in ("cmake", "scikit_build_core", "setuptools")]
        return [
            path.name
            for site in self.inherited_packages
            for each in patterns
            for path in Path(site).glob(each)
        ]


def _or_placeholder(host: Host, find: Callable[[], Part], placeholder: Part) -> Part:
    """A dry run shows its plan on a machine that could not carry it out."""
    try:
        return find()
    except HostError as error:
        if host.may_fetch:
            raise
        host.progress.warn(f"{error.message} The plan shows a placeholder. {error.fix}")
        return placeholder


def sdk_pythons(host: Host, python: TargetPython) -> list[Path]:
    """Ours first, since `install-rocm` installs there."""
    return list(dict.fromkeys([Path(sys.executable), *[python.executable] * host.windows]))


def discover_sdk(host: Host, python: TargetPython, site: Path | None) -> Sdk:
    return _or_placeholder(host, lambda: find_sdk(host, sdk_pythons(host, python), site), _ABSENT_SDK)


def discover(host: Host, python: TargetPython, sdk: Sdk) -> Toolchain:
    variables = _or_placeholder(host, lambda: msvc_environment(host), {"VCTOOLSREDISTDIR": "<VC redist>"})
    path = (variables.pop("PATH", "") or host.variable("PATH")).split(os.pathsep)
    bundled_llvm = sdk.root / "lib/llvm/bin"
    llvm = Llvm(bundled_llvm, ".exe") if sdk is _ABSENT_SDK else find_llvm(host, bundled_llvm)
    if llvm.bin != bundled_llvm:
        path.insert(0, str(llvm.bin))

    variables["HIP_CLANG_PATH"] = (
        llvm.bin if sdk is _ABSENT_SDK else hip_clang_folder(host, llvm)
    ).as_posix()
    build_python, inherited = python.executable, []
    if not host.windows and sdk is not _ABSENT_SDK:
        # The target Python cannot drive a Linux compiler. Ours does, with the build tools that we depend on.
        build_python = Path(sys.executable)
        inherited = [entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
        path[:0] = _build_tool_folders()
        variables |= {
            "CMAKE_TOOLCHAIN_FILE": str(data.bundled("cmake") / "windows-clang-cl.toolchain.cmake"),
            "ROCKWHEEL_LLVM_BIN": str(llvm.bin),
            "ROCKWHEEL_PYTHON_PREFIX": str(python.executable.parent),
        }
    return Toolchain(
        python, sdk, llvm, find_launcher(host), variables, tuple(path), build_python, tuple(inherited)
    )


def _build_tool_folders() -> list[str]:
    """Of the CMake and ninja that we depend on. Our scripts folder need not be on PATH."""
    package = find_spec("cmake")  # importing it would take a tenth of a rebuild
    folders = [Path(package.origin).parent / "data" / "bin"] if package and package.origin else []
    scripts = Path(sysconfig.get_path("scripts"))
    if not (scripts / "ninja").is_file():  # installed for the user, or in another environment
        from importlib.metadata import files

        programs = (Path(file.locate()) for file in files("ninja") or () if file.name == "ninja")
        scripts = next((path.resolve().parent for path in programs), scripts)
    return [str(folder) for folder in (*folders, scripts)]
