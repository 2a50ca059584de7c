"""Checks a machine's facts. Each fault comes with the command that fixes it."""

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
from rockwheel.toolchain.host_facts import HostFacts, WindowsFacts
from rockwheel.toolchain.resources import GIB

Status = Literal["ok", "warning", "error", "skipped"]
_ON = ("true", "yes", "on", "1")
_WINDOWS_CHECKS = (
    "long-paths",
    "symlinks",
    "git-long-paths",
    "git-symlinks",
    "code-page",
    "linker",
    "tar",
    "driver-hip",
    "antivirus",
    "smart-app-control",
)


@dataclass(frozen=True)
class HostCheck:
    name: str
    status: Status
    message: str
    fix: str = ""


def _check(
    name: str, faulty: object, fine: str, fault: str, fix: str, status: Status = "warning"
) -> HostCheck:
    return HostCheck(name, status, fault, fix) if faulty else HostCheck(name, "ok", fine)


def _numbers(version: str, count: int) -> str:
    return ".".join(re.findall(r"\d+", version)[:count])


def _comes_with_git(program: Path) -> bool:
    return [part.lower() for part in program.parts[-3:-1]] == ["usr", "bin"]


def diagnose(facts: HostFacts) -> list[HostCheck]:
    checks = [*_resources(facts), *_tools(facts)]
    if facts.windows:
        return [*checks, *_windows(facts, facts.windows)]
    return [*checks, *(HostCheck(name, "skipped", "this is not Windows") for name in _WINDOWS_CHECKS)]


def check_gpu() -> HostCheck:
    """A build needs none, so it does not wait for the driver's answer."""
    try:
        found = find_gpus()
    except HostError as error:
        return HostCheck("gpu", "warning", error.message, error.fix)
    if not found:
        return HostCheck("gpu", "skipped", "no AMD GPU; builds work, and skip the GPU tests")
    known = data.target_table().targets
    return HostCheck(
        "gpu", "ok", "; ".join(f"{it} ({known[it].cards})" if it in known else it for it in found)
    )


def check_libuv(host: Host, winsysroot: Path | None) -> HostCheck:
    root = libuv.find_libuv(host, winsysroot)
    if libuv.is_complete(root):
        return HostCheck("libuv", "ok", str(root))
    if not host.variable(libuv.VARIABLE):
        return HostCheck("libuv", "ok", f"the first build of PyTorch compiles libuv {libuv.VERSION}")
    message = f"{libuv.VARIABLE} is {root}, which has no bin/uv.dll for torch.distributed."
    return HostCheck("libuv", "warning", message, f"Unset {libuv.VARIABLE}, and rockwheel compiles its own.")


def _resources(facts: HostFacts) -> Iterator[HostCheck]:
    limits = data.load("hosts")
    free, memory = facts.free_disk / GIB, facts.memory / GIB
    yield _check(
        "disk",
        free < limits["disk-gib"],
        f"{free:.0f} GiB free for {facts.folder}",
        f"{free:.1f} GiB is free for {facts.folder}; allow {limits['disk-gib']} for PyTorch.",
        "Free some space, or pass --work-dir on a larger disk.",
    )
    yield _check(
        "memory",
        round(memory) < limits["memory-gib"],
        f"{memory:.0f} GiB",
        f"The machine has {memory:.0f} GiB of memory; allow {limits['memory-gib']} for PyTorch.",
        "Pass --jobs 2, and enlarge the page file.",
    )


def _tools(facts: HostFacts) -> Iterator[HostCheck]:
    known = data.load("hosts")
    install_git = "winget install Git.Git" if facts.windows else "apt-get install git"
    yield _check("git", facts.git is None, "installed", "git is not on PATH.", install_git)
    if facts.git is None:
        yield HostCheck("git-autocrlf", "skipped", "no git")
    else:
        yield _check(
            "git-autocrlf",
            facts.git.get("core.autocrlf") in _ON,
            "off",
            "git rewrites line ends (core.autocrlf), which breaks third-party patches and scripts.",
            "git config --global core.autocrlf false",
        )
    spaced = [str(path) for path in facts.pythons if " " in str(path)]
    yield _check(
        "python-path",
        spaced,
        "no space in it",
        f"{', '.join(spaced)} has a space in its path, which breaks torchvision's build (vision#9165).",
        r"winget install Python.Python.3.12 --location C:\Python312",
    )
    if facts.ninja is None:
        yield HostCheck("ninja", "skipped", "none on PATH; each build environment gets its own")
    else:
        yield _check(
            "ninja",
            _numbers(facts.ninja, 3) in known["broken-ninja"],
            facts.ninja,
            f"ninja {facts.ninja} on PATH fails on Windows, and a sub-build may pick it up.",
            'python -m pip install "ninja>=1.13.2"',
        )
    hip_sdk = facts.hip_path or (facts.windows and facts.windows.installed_hip_sdk)
    yield _check(
        "hip-sdk",
        hip_sdk,
        "no other HIP SDK",
        f"Another HIP SDK is at {hip_sdk}; a sub-build may use its files (TheRock#651).",
        'Uninstall it, and run `setx HIP_PATH ""`.' if facts.windows else "unset HIP_PATH",
    )
    yield _toolset(facts.toolset)


def _toolset(toolset: str | None) -> HostCheck:
    if toolset is None:
        return HostCheck("msvc", "skipped", "no Visual Studio toolset is in use")
    known, series = data.load("hosts"), _numbers(toolset, 2)
    if tuple(map(int, series.split("."))) < tuple(map(int, known["oldest-toolset"].split("."))):
        message = f"MSVC toolset {toolset} is older than {known['oldest-toolset']} (compiler 19.43)."
        return HostCheck("msvc", "error", message, "winget upgrade Microsoft.VisualStudio.2022.BuildTools")
    return _check(
        "msvc",
        series in known["clashing-toolsets"],
        f"toolset {toolset}",
        f"The <cmath> of toolset {toolset} clashes with HIP's (ROCm/llvm-project#2669).",
        "vcvars64.bat -vcvars_ver=14.44",
    )


def _windows(facts: HostFacts, windows: WindowsFacts) -> Iterator[HostCheck]:
    def set_to_one(key: str, name: str) -> str:
        return rf"reg add HKLM\{key} /v {name} /t REG_DWORD /d 1 /f"

    yield _check(
        "long-paths",
        not windows.long_paths,
        "on",
        "Windows limits paths to 260 characters.",
        set_to_one(r"SYSTEM\CurrentControlSet\Control\FileSystem", "LongPathsEnabled"),
    )
    yield _check(
        "symlinks",
        not windows.symlinks,
        "allowed",
        "This user cannot make symbolic links; Developer Mode allows it.",
        set_to_one(
            r"SOFTWARE\Microsoft\Windows\CurrentVersion\AppModelUnlock", "AllowDevelopmentWithoutDevLicense"
        ),
    )
    for name, key in (("git-long-paths", "core.longpaths"), ("git-symlinks", "core.symlinks")):
        if facts.git is None:
            yield HostCheck(name, "skipped", "no git")
        else:
            off = facts.git.get(key) not in _ON
            yield _check(name, off, "on", f"git's {key} is off.", f"git config --global {key} true")
    yield _check(
        "code-page",
        windows.code_page in data.load("hosts")["multibyte-code-pages"],
        str(windows.code_page),
        f"Under code page {windows.code_page}, tools misread UTF-8 sources and each other's output.",
        "Run `intl.cpl`; under Administrative, Change system locale, tick 'Use Unicode UTF-8'.",
    )
    if windows.link is None:
        yield HostCheck("linker", "skipped", "no link.exe on PATH")
    else:
        yield _check(
            "linker",
            _comes_with_git(windows.link),
            str(windows.link),
            f"The first link.exe on PATH is {windows.link}, which is not a linker (TheRock#827).",
            "Build from cmd.exe or PowerShell, or run `set PATH=%VCToolsInstallDir%bin\\Hostx64\\x64;%PATH%`.",
        )
    yield _check(
        "tar",
        not windows.tar or _comes_with_git(windows.tar),
        str(windows.tar),
        f"aotriton's images need Windows' own tar.exe, and a build would get {windows.tar or 'none'}.",
        "Update Windows: System32 has tar.exe from Windows 10 version 1803 on.",
    )
    yield _check(
        "driver-hip",
        windows.driver_hip,
        "none in System32",
        f"{windows.driver_hip} is the GPU driver's, and may be loaded in place of the SDK's.",
        "Keep `_rocm_init.py` in the wheel, and check a crash with `where amdhip64_7.dll`.",
    )
    yield _check(
        "antivirus",
        windows.scanned_by_defender,
        "Defender is not scanning",
        "Defender scans new files; unless the work folder is exempt, that slows the build and may hold files open.",
        f"powershell Add-MpPreference -ExclusionPath '{facts.folder}'",
    )
    yield _check(
        "smart-app-control",
        windows.smart_app_control,
        "off",
        "Smart App Control blocks newly built programs and DLLs (WinError 4551).",
        "Turn it off on the page that `start windowsdefender://smartapp` opens.",
        "error",
    )
