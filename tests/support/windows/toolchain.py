"""Installs the stub ROCm SDK and the stub Visual Studio where the real ones would be."""

import shutil

from rockwheel.system.files import link_or_copy
from support.binaries import dll
from support.wheels import write_tree
from support.windows.packages import ZIG_LLVM, zig_folder
from support.windows.programs import HERE, write_launcher

OPENMP = "libomp140.x86_64.dll"
# zig does not target MSVC by itself, and under Wine its device pass would find this machine's /usr/include.
_LIKE_THE_SDKS = ("--target=x86_64-pc-windows-msvc", "-Xclang", "-nostdsysteminc")


def install_sdk(machine, llvm, stubs):
    """Returns the folder of its compilers."""
    shutil.copytree(stubs.site, machine.site, dirs_exist_ok=True)
    root, source = machine.site / "_rocm_sdk_devel/lib/llvm", zig_folder(machine.host)
    zig = root / "bin/zig.exe"
    zig.parent.mkdir(parents=True, exist_ok=True)
    link_or_copy(source / "zig.exe", zig)
    shutil.copytree(source / "lib/include", root / "lib/clang" / ZIG_LLVM / "include")
    for name, command in {
        "clang-cl": [zig, "clang", "--driver-mode=cl"],
        "clang++": [zig, "clang", "--driver-mode=g++", *_LIKE_THE_SDKS],
        "lld-link": [zig, "lld-link"],
        "llvm-lib": [zig, "lib"],
        "clang-offload-bundler": [machine.base_python, "-I", HERE / "offload_bundler.py"],
    }.items():
        write_launcher(llvm, zig.with_name(f"{name}.exe"), *command)
    write_launcher(llvm, zig.with_name("lld.exe"), zig, "ld.lld", skip=2)  # clang starts with `-flavor gnu`
    return zig.parent


def install_visual_studio(machine, llvm, stubs):
    """Returns its redist folder."""
    root, msvc = machine.home / "Build Tools (x86)", stubs.folder / "msvc"
    toolset, redist = root / "VC/Tools/MSVC/14.44.35207", root / "VC/Redist/MSVC/14.44.35112"
    shutil.copytree(msvc / "include", toolset / "include")
    shutil.copytree(msvc / "lib", toolset / "lib/x64")
    shutil.copytree(msvc / "redist", redist)
    write_tree(redist, {f"debug_nonredist/arm64/Microsoft.VC143.OpenMP.LLVM/{OPENMP}": dll(machine="arm64")})
    write_tree(root, {"VC/Auxiliary/Build/vcvars64.bat": (HERE / "vcvars64.bat").read_bytes()})
    vswhere = machine.drive_c / "Program Files (x86)/Microsoft Visual Studio/Installer/vswhere.exe"
    write_launcher(llvm, vswhere, machine.base_python, "-I", HERE / "vswhere.py", root)
    return redist
