"""A Windows machine with the real build's sysroot, SDK and sources.

The machine is kept in the real build's workspace. As a program, this module runs one rockwheel command on it:

    PYTHONPATH=tests python -m support.windows.real_machine build --arch gfx1201
"""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from real_build.debian import Debian
from real_build.folders import HERE as REAL_BUILD
from real_build.sysroot import LIBRARIES, REDIST, includes
from real_build.workspace import assemble_workspace
from rockwheel.system.host import Host
from rockwheel.toolchain.llvm import find_llvm
from support.windows.machine import windows_machine
from support.windows.packages import ZIG_LLVM
from support.windows.programs import write_launcher
from support.windows.toolchain import install_sdk, install_visual_studio, kit_folder, toolset_folder

# PyTorch cannot build a HIP extension, such as torchvision, in a folder with a space in its name.
_ORDINARY_USER = "firstname.lastname"
# The folders of the companions, with the Debian source package of each.
_COMPANIONS = {"vision": "pytorch-vision", "audio": "pytorch-audio"}
# What the three projects need to build and to run, beside their requirements.txt.
_PACKAGES = ["pillow", "setuptools>=77,<82", "wheel"]
# The sysroot has no stack checks, libc++ forbids what PyTorch does to its traits, and this torch exports no
# inline function. As the compiler's defaults, they hold for torchvision and torchaudio too.
_CLANG_CL_FLAGS = ["/GS-", "-Wno-invalid-specialization", "/Zc:dllexportInlines-"]
_HIP_FLAGS = ["-Wno-invalid-specialization", "-Xclang", "-fno-dllexport-inlines"]
# clang defines __ELF__ for the host side of a kernel too, and libc++ would not import its objects from c++.dll.
_HIPCC_FLAGS = ["-U__ELF__", "-w"]


@contextmanager
def real_machine(host, workspace):
    """Start the machine. Its home folder has the sources and a rockwheel.toml that names them."""
    llvm = find_llvm(host).bin
    lines = (workspace / "pytorch/requirements.txt").read_text().splitlines()
    requirements = [line for line in lines if not line.startswith("#")]
    folder = (workspace / "machine").resolve()
    folder.mkdir(exist_ok=True)
    with (
        # Test files run side by side, and the first to finish would shut the machine down under the others.
        host.lock(folder / "lock", "the real build's Windows machine"),
        windows_machine(host, llvm, folder, _ORDINARY_USER, [*requirements, *_PACKAGES]) as machine,
    ):
        if not toolset_folder(machine).exists():
            _install_tools(machine, llvm, workspace)
        if not (machine.home / "pytorch").exists():
            shutil.copytree(workspace / "pytorch", machine.home / "pytorch")
        shutil.copytree(workspace / "patches", machine.home / "patches", dirs_exist_ok=True)
        for name, package in _COMPANIONS.items():
            if not (machine.home / name).exists():
                Debian(workspace / "debian").unpack_source(package, machine.home / name)
        shutil.copy(workspace / "recipe.toml", machine.home)
        shutil.copy(REAL_BUILD / "settings.toml", machine.home / "rockwheel.toml")
        yield machine


def _install_tools(machine, llvm, workspace):
    compilers = install_sdk(machine, llvm, workspace / "sdk", _CLANG_CL_FLAGS, _HIP_FLAGS)
    hipcc = machine.site / "_rocm_sdk_devel/bin/hipcc.exe"
    write_launcher(llvm, hipcc, compilers / "clang++.exe", *_HIPCC_FLAGS)
    # zig leaves out the headers that clang needs for HIP.
    resources = Path("lib/clang", ZIG_LLVM, "include")
    shutil.copytree(llvm.parent / resources, compilers.parent / resources, dirs_exist_ok=True)

    sysroot = workspace / "sysroot"
    cxx_headers, c_headers = includes(sysroot)
    install_visual_studio(machine, llvm, cxx_headers, sysroot / LIBRARIES, sysroot / REDIST)
    shutil.copytree(c_headers, kit_folder(machine) / "Include/ucrt")
    toolset = toolset_folder(machine)
    # CMake's probes link the debug runtime, and the programs that the build runs need the C++ one.
    shutil.copy(toolset / "lib/x64/msvcrt.lib", toolset / "lib/x64/msvcrtd.lib")
    shutil.copy(sysroot / REDIST / "x64/c++.dll", toolset / "bin/HostX64/x64")


def main():
    host = Host.here()
    workspace = assemble_workspace(host, host.cache / "real")
    with (
        real_machine(host, workspace) as machine,
        machine.start(machine.python.with_name("rockwheel.exe"), *sys.argv[1:]) as process,
    ):
        for line in process.stdout:
            os.write(sys.stdout.fileno(), line)
        return process.wait()


if __name__ == "__main__":
    sys.exit(main())
