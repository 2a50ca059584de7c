"""Gives a project of --project the variables by which build scripts commonly find HIP and its targets."""

import subprocess
from collections.abc import Sequence

from rockwheel import data
from rockwheel.build.backend import driver, torch_extension
from rockwheel.build.work_folder.layout import Layout
from rockwheel.toolchain.discover import Toolchain

_NAMES_OF_THE_TARGET_LIST = (
    "GPU_TARGETS",
    "AMDGPU_TARGETS",
    "GPU_ARCHS",
    "HIP_ARCHITECTURES",
    "CMAKE_HIP_ARCHITECTURES",
)
_CLANG_BUILTINS = (
    "lib/llvm/lib/clang/*/lib/windows/clang_rt.builtins-x86_64.lib",
    "lib/llvm/lib/clang/*/lib/x86_64-pc-windows-msvc/clang_rt.builtins.lib",
)


def extension_variables(toolchain: Toolchain, layout: Layout, targets: Sequence[str]) -> dict[str, str]:
    """Return the variables that every extension's build gets, on top of those that torch's would."""
    return {
        **dict.fromkeys(_NAMES_OF_THE_TARGET_LIST, ";".join(targets)),
        "LINK": _link_clang_builtins(toolchain),
        "HCC_AMDGPU_TARGET": ",".join(targets),
        "HIP_PATH": toolchain.sdk.root.as_posix(),
        "HIP_PLATFORM": "amd",
        "HIPCXX": _hip_compiler(toolchain),
        "CMAKE_TOOLCHAIN_FILE": (data.bundled("cmake") / "hip.toolchain.cmake").as_posix(),
        "ROCKWHEEL_LLVM_BIN": str(toolchain.llvm.bin),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses a project that asks for less.
        "FORCE_CUDA": "1",  # By this a setup.py knows to build its kernels, though it sees no GPU.
        "USE_ROCM": "1",
        "DISTUTILS_USE_SDK": "1",
        # A project that asks git for its version must not find a repository around the work folder.
        "GIT_CEILING_DIRECTORIES": str(layout.work),
    }


def build_extension_variables(toolchain: Toolchain, launcher: Sequence[str]) -> dict[str, str]:
    """Return the variables that send the compiles of PyTorch's `BuildExtension` through the launcher."""
    host_compiler = toolchain.llvm.tool("clang-cl").as_posix()
    return {
        driver.SCRIPT_VARIABLE: torch_extension.__file__,
        torch_extension.HOST_COMMAND: subprocess.list2cmdline([*launcher, host_compiler]),
        torch_extension.KERNEL_COMMAND: subprocess.list2cmdline([*launcher, _hip_compiler(toolchain)]),
    }


def _link_clang_builtins(toolchain: Toolchain) -> str:
    """Return the option for clang's own runtime library, by which host code converts half-precision numbers.

    Only the linker's command is run, and not clang, which would add the library itself.
    """
    libraries = [path for pattern in _CLANG_BUILTINS for path in sorted(toolchain.sdk.root.glob(pattern))]
    return f'"/defaultlib:{libraries[0].as_posix()}"' if libraries else ""


def _hip_compiler(toolchain: Toolchain) -> str:
    return f"{toolchain.environment['HIP_CLANG_PATH']}/clang++.exe"
