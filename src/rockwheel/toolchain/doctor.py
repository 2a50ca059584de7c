"""Judges whether a machine can build PyTorch. Each fault comes with the command that fixes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.toolchain import libuv
from rockwheel.toolchain.gpus import find_gpus
from rockwheel.toolchain.host_facts import GIB, HostFacts, WindowsFacts

Status = Literal["ok", "warning", "error", "skipped"]
_TRUE_IN_GIT = ("true", "yes", "on", "1")
_WINDOWS_CHECKS = (
    "long-paths",
    "symlinks",
    "git-long-paths",
    "git-symlinks",
    "code-page",
    "linker",
    "windows-sdk",
    "tar",
    "driver-hip",
    "antivirus",
    "smart-app-control",
)


@dataclass(frozen=True)
class HostCheck:
    """Holds the result of one check. An error stops a build before it starts, and a warning does not."""

    name: str
    status: Status
    message: str
    fix: str = ""


def diagnose(facts: HostFacts) -> list[HostCheck]:
    """Run the checks that both `doctor` and the start of a build make."""
    checks = [
        _check_disk(facts),
        _check_memory(facts),
        *_check_git(facts),
        _check_python_paths(facts),
        _check_ninja(facts),
        _check_other_hip_sdk(facts),
        _check_msvc_toolset(facts),
    ]
    if facts.windows is None:
        return checks + [HostCheck(name, "skipped", "this is not Windows") for name in _WINDOWS_CHECKS]
    return [
        *checks,
        _check_long_paths(facts.windows),
        _check_symlinks(facts.windows),
        _check_git_setting_is_on(facts, "git-long-paths", "core.longpaths"),
        _check_git_setting_is_on(facts, "git-symlinks", "core.symlinks"),
        _check_code_page(facts.windows),
        _check_linker(facts.windows),
        _check_windows_sdk(facts, facts.windows),
        _check_tar(facts.windows),
        _check_driver_hip(facts.windows),
        _check_antivirus(facts, facts.windows),
        _check_smart_app_control(facts.windows),
    ]


def check_gpu() -> HostCheck:
    """Name this machine's AMD GPUs. Only `doctor` asks, since the driver is slow and a build needs no GPU."""
    try:
        targets = find_gpus()
    except HostError as error:
        return HostCheck("gpu", "warning", error.message, error.fix)
    if not targets:
        return HostCheck("gpu", "skipped", "there is no AMD GPU, so builds skip the GPU tests")
    known = data.target_table().targets
    described = [f"{target} ({known[target].cards})" if target in known else target for target in targets]
    return HostCheck("gpu", "ok", "; ".join(described))


def check_libuv(host: Host, winsysroot: Path | None) -> HostCheck:
    """Check that a build has a libuv for `torch.distributed`, or will compile one."""
    root = libuv.find_libuv(host, winsysroot)
    if libuv.is_complete(root):
        return HostCheck("libuv", "ok", str(root))
    if not host.variable(libuv.VARIABLE):
        return HostCheck("libuv", "ok", f"the first build of PyTorch compiles libuv {libuv.VERSION}")
    return HostCheck(
        "libuv",
        "warning",
        f"{libuv.VARIABLE} is {root}, which has no bin/uv.dll for torch.distributed.",
        f"Unset {libuv.VARIABLE}, and rockwheel compiles its own libuv.",
    )


def _check_disk(facts: HostFacts) -> HostCheck:
    free, needed = facts.free_disk / GIB, data.load("hosts")["disk-gib"]
    if free >= needed:
        return HostCheck("disk", "ok", f"{free:.0f} GiB free for {facts.work_folder}")
    return HostCheck(
        "disk",
        "warning",
        f"Only {free:.1f} GiB is free for {facts.work_folder}, and PyTorch needs about {needed}.",
        "Free some space, or pass --work-dir on a larger disk.",
    )


def _check_memory(facts: HostFacts) -> HostCheck:
    installed, needed = round(facts.memory / GIB), data.load("hosts")["memory-gib"]
    if installed >= needed:
        return HostCheck("memory", "ok", f"{installed} GiB")
    return HostCheck(
        "memory",
        "warning",
        f"The machine has {installed} GiB of memory, and PyTorch needs about {needed}.",
        "Pass --jobs 2, and enlarge the page file.",
    )


def _check_git(facts: HostFacts) -> Iterator[HostCheck]:
    """Check that git is installed, and that it leaves line ends alone."""
    if facts.git_settings is None:
        install = "winget install Git.Git" if facts.windows else "apt-get install git"
        yield HostCheck("git", "warning", "git is not on PATH.", install)
        yield HostCheck("git-autocrlf", "skipped", "git is not installed")
        return
    yield HostCheck("git", "ok", "installed")
    if facts.git_settings.get("core.autocrlf") in _TRUE_IN_GIT:
        yield HostCheck(
            "git-autocrlf",
            "warning",
            "git rewrites line ends (core.autocrlf), which breaks third-party patches and scripts.",
            "git config --global core.autocrlf false",
        )
    else:
        yield HostCheck("git-autocrlf", "ok", "off")


def _check_git_setting_is_on(facts: HostFacts, name: str, setting: str) -> HostCheck:
    if facts.git_settings is None:
        return HostCheck(name, "skipped", "git is not installed")
    if facts.git_settings.get(setting) in _TRUE_IN_GIT:
        return HostCheck(name, "ok", "on")
    return HostCheck(name, "warning", f"git's {setting} is off.", f"git config --global {setting} true")


def _check_python_paths(facts: HostFacts) -> HostCheck:
    with_spaces = [str(path) for path in facts.pythons if " " in str(path)]
    if not with_spaces:
        return HostCheck("python-path", "ok", "no space in it")
    return HostCheck(
        "python-path",
        "warning",
        f"{', '.join(with_spaces)} has a space in its path, which breaks torchvision's build (vision#9165).",
        r"winget install Python.Python.3.12 --location C:\Python312",
    )


def _check_ninja(facts: HostFacts) -> HostCheck:
    version = facts.ninja_version
    if version is None:
        return HostCheck("ninja", "skipped", "there is none on PATH, and each build environment gets its own")
    broken_versions = [_version_numbers(broken) for broken in data.load("hosts")["broken-ninja"]]
    if _version_numbers(version)[:3] not in broken_versions:
        return HostCheck("ninja", "ok", version)
    return HostCheck(
        "ninja",
        "warning",
        f"ninja {version} on PATH fails on Windows, and a sub-build may pick it up.",
        'python -m pip install "ninja>=1.13.2"',
    )


def _check_other_hip_sdk(facts: HostFacts) -> HostCheck:
    other_sdk = facts.hip_path or (facts.windows and facts.windows.installed_hip_sdk)
    if not other_sdk:
        return HostCheck("hip-sdk", "ok", "no other HIP SDK")
    return HostCheck(
        "hip-sdk",
        "warning",
        f"Another HIP SDK is at {other_sdk}, and a sub-build may use its files (TheRock#651).",
        'Uninstall it, and run `setx HIP_PATH ""`.' if facts.windows else "unset HIP_PATH",
    )


def _check_msvc_toolset(facts: HostFacts) -> HostCheck:
    """Check that Visual Studio's headers are new enough, and are not of a series that clashes with HIP."""
    toolset, limits = facts.msvc_toolset, data.load("hosts")
    if toolset is None:
        return HostCheck("msvc", "skipped", "no Visual Studio toolset is in use")
    series = _version_numbers(toolset)[:2]
    if series < _version_numbers(limits["oldest-toolset"]):
        return HostCheck(
            "msvc",
            "error",
            f"MSVC toolset {toolset} is older than {limits['oldest-toolset']} (compiler 19.43).",
            "winget upgrade Microsoft.VisualStudio.2022.BuildTools",
        )
    if series in [_version_numbers(clashing) for clashing in limits["clashing-toolsets"]]:
        return HostCheck(
            "msvc",
            "warning",
            f"The <cmath> of toolset {toolset} clashes with HIP's (ROCm/llvm-project#2669).",
            "vcvars64.bat -vcvars_ver=14.44",
        )
    return HostCheck("msvc", "ok", f"toolset {toolset}")


def _check_long_paths(windows: WindowsFacts) -> HostCheck:
    if windows.long_paths:
        return HostCheck("long-paths", "ok", "on")
    return HostCheck(
        "long-paths",
        "warning",
        "Windows limits paths to 260 characters.",
        _command_to_turn_on(r"SYSTEM\CurrentControlSet\Control\FileSystem", "LongPathsEnabled"),
    )


def _check_symlinks(windows: WindowsFacts) -> HostCheck:
    if windows.symlinks:
        return HostCheck("symlinks", "ok", "allowed")
    return HostCheck(
        "symlinks",
        "warning",
        "This user cannot make symbolic links. Developer Mode allows them.",
        _command_to_turn_on(
            r"SOFTWARE\Microsoft\Windows\CurrentVersion\AppModelUnlock", "AllowDevelopmentWithoutDevLicense"
        ),
    )


def _check_code_page(windows: WindowsFacts) -> HostCheck:
    if windows.code_page not in data.load("hosts")["multibyte-code-pages"]:
        return HostCheck("code-page", "ok", str(windows.code_page))
    return HostCheck(
        "code-page",
        "warning",
        f"Under code page {windows.code_page}, tools misread UTF-8 sources and each other's output.",
        "Run `intl.cpl`; under Administrative, Change system locale, tick 'Use Unicode UTF-8'.",
    )


def _check_linker(windows: WindowsFacts) -> HostCheck:
    """Check that `link.exe` is not Git Bash's program of that name, which makes hard links."""
    if windows.link is None:
        return HostCheck("linker", "skipped", "there is no link.exe on PATH")
    if not _comes_with_git(windows.link):
        return HostCheck("linker", "ok", str(windows.link))
    return HostCheck(
        "linker",
        "warning",
        f"The first link.exe on PATH is {windows.link}, which is not a linker (TheRock#827).",
        r"Build from cmd.exe or PowerShell, or run `set PATH=%VCToolsInstallDir%bin\Hostx64\x64;%PATH%`.",
    )


def _check_windows_sdk(facts: HostFacts, windows: WindowsFacts) -> HostCheck:
    """Check for `rc` and `mt`. Visual Studio can be installed without the Windows SDK, which has them."""
    if facts.msvc_toolset is None:
        return HostCheck("windows-sdk", "skipped", "no Visual Studio toolset is in use")
    tools = {"rc.exe": windows.resource_compiler, "mt.exe": windows.manifest_tool}
    missing = [name for name, path in tools.items() if path is None]
    if not missing:
        return HostCheck("windows-sdk", "ok", f"{windows.resource_compiler}, {windows.manifest_tool}")
    return HostCheck(
        "windows-sdk",
        "error",
        f"The developer prompt's PATH has no {' and no '.join(missing)}, so CMake cannot link a program.",
        "Add the Windows SDK under Individual components in the Visual Studio Installer.",
    )


def _check_tar(windows: WindowsFacts) -> HostCheck:
    if windows.tar and not _comes_with_git(windows.tar):
        return HostCheck("tar", "ok", str(windows.tar))
    return HostCheck(
        "tar",
        "warning",
        f"aotriton's images need Windows' own tar.exe, and a build would get {windows.tar or 'none'}.",
        "Update Windows: System32 has tar.exe from Windows 10 version 1803 on.",
    )


def _check_driver_hip(windows: WindowsFacts) -> HostCheck:
    if windows.driver_hip is None:
        return HostCheck("driver-hip", "ok", "none in System32")
    return HostCheck(
        "driver-hip",
        "warning",
        f"{windows.driver_hip} is the GPU driver's, and may be loaded in place of the SDK's.",
        "Keep `_rocm_init.py` in the wheel, and check a crash with `where amdhip64_7.dll`.",
    )


def _check_antivirus(facts: HostFacts, windows: WindowsFacts) -> HostCheck:
    if not windows.scanned_by_defender:
        return HostCheck("antivirus", "ok", "Defender is not scanning")
    quoted_folder = str(facts.work_folder).replace("'", "''")
    return HostCheck(
        "antivirus",
        "warning",
        "Defender scans new files. Unless the work folder is exempt, that slows the build and may hold files open.",
        f"powershell Add-MpPreference -ExclusionPath '{quoted_folder}'",
    )


def _check_smart_app_control(windows: WindowsFacts) -> HostCheck:
    if not windows.smart_app_control:
        return HostCheck("smart-app-control", "ok", "off")
    return HostCheck(
        "smart-app-control",
        "error",
        "Smart App Control blocks newly built programs and DLLs (WinError 4551).",
        "Turn it off on the page that `start windowsdefender://smartapp` opens.",
    )


def _version_numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version))


def _comes_with_git(program: Path) -> bool:
    """Return whether the program lies in a `usr/bin` folder, as Git for Windows' Unix tools do."""
    return program.parent.as_posix().lower().endswith("/usr/bin")


def _command_to_turn_on(registry_key: str, name: str) -> str:
    return rf"reg add HKLM\{registry_key} /v {name} /t REG_DWORD /d 1 /f"
