"""Installs a ROCm SDK and a Visual Studio where the real ones would be."""

import shutil

from support.binaries import dll
from support.wheels import write_tree
from support.windows.packages import ZIG_LLVM, zig_folder
from support.windows.programs import HERE, write_launcher, write_tuned_for_wine

OPENMP = "libomp140.x86_64.dll"
# zig does not target MSVC by itself, and under Wine its device pass would find this machine's /usr/include.
_LIKE_THE_SDKS = ("--target=x86_64-pc-windows-msvc", "-Xclang", "-nostdsysteminc")
_LINK_WITH_LLD = ("--start-no-unused-arguments", "-fuse-ld=lld", "--end-no-unused-arguments")


def compilers_folder(machine):
    return machine.site / "_rocm_sdk_devel/lib/llvm/bin"


def install_sdk(machine, llvm, site, clang_cl_flags=(), hip_flags=()):
    """Install the SDK packages of the folder `site`, add Windows compilers, and return the compilers' folder.

    The flags go before those of every compile.
    """
    shutil.copytree(site, machine.site, dirs_exist_ok=True)
    zig, source = compilers_folder(machine) / "zig.exe", zig_folder(machine.host)
    zig.parent.mkdir(parents=True, exist_ok=True)
    write_tuned_for_wine(llvm, source / "zig.exe", zig)
    headers = zig.parents[1] / "lib/clang" / ZIG_LLVM / "include"
    shutil.copytree(source / "lib/include", headers)
    for name, command in {
        "clang-cl": [zig, "clang", "--driver-mode=cl", *clang_cl_flags],
        "clang++": [zig, "clang", "--driver-mode=g++", *_LIKE_THE_SDKS, *_LINK_WITH_LLD, *hip_flags],
        "ld.lld": [zig, "ld.lld"],
        "lld-link": [zig, "lld-link"],
        "llvm-lib": [zig, "lib"],
        "clang-offload-bundler": [
            machine.base_python,
            "-I",
            "-S",
            machine.install_script("offload_bundler.py"),
        ],
    }.items():
        write_launcher(llvm, zig.with_name(f"{name}.exe"), *command)
    write_launcher(llvm, zig.with_name("lld.exe"), zig, "ld.lld", skip=2)  # clang starts with `-flavor gnu`
    return zig.parent


def visual_studio_folder(machine):
    return machine.home / "Build Tools (x86)"


def toolset_folder(machine):
    return visual_studio_folder(machine) / "VC/Tools/MSVC/14.44.35207"


def kit_folder(machine):
    """Return the folder of the Windows SDK, which vcvars64.bat expects inside Visual Studio's."""
    return visual_studio_folder(machine) / "Kit"


def install_visual_studio(machine, llvm, include, lib, redist):
    """Install a Visual Studio with the files of these three folders, and return its redist folder."""
    root, toolset = visual_studio_folder(machine), toolset_folder(machine)
    installed_redist = root / "VC/Redist/MSVC/14.44.35112"
    shutil.copytree(include, toolset / "include")
    shutil.copytree(lib, toolset / "lib/x64")
    shutil.copytree(redist, installed_redist)
    arm64_openmp = f"debug_nonredist/arm64/Microsoft.VC143.OpenMP.LLVM/{OPENMP}"
    write_tree(installed_redist, {arm64_openmp: dll(machine="arm64")})
    write_tree(root, {"VC/Auxiliary/Build/vcvars64.bat": (HERE / "vcvars64.bat").read_bytes()})

    zig, python = compilers_folder(machine) / "zig.exe", [machine.base_python, "-I", "-S"]
    write_launcher(llvm, toolset / "bin/HostX64/x64/cl.exe", zig.with_name("clang-cl.exe"))
    write_launcher(llvm, toolset / "bin/HostX64/x64/link.exe", zig, "lld-link")
    write_launcher(llvm, kit_folder(machine) / "bin/x64/rc.exe", *python, machine.install_script("rc.py"))
    write_launcher(llvm, kit_folder(machine) / "bin/x64/mt.exe", *python, machine.install_script("mt.py"))
    vswhere = machine.drive_c / "Program Files (x86)/Microsoft Visual Studio/Installer/vswhere.exe"
    write_launcher(llvm, vswhere, *python, machine.install_script("vswhere.py"), root)
    return installed_redist
