"""Measures the things about a machine that slow or break a build. `doctor.py` judges the measurements."""

import ctypes
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from rockwheel.system.git import Git
from rockwheel.system.host import Host, cores

GIB = 1 << 30
_MEMORY_PER_COMPILER = 2 * GIB
_CONTAINER_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class WindowsFacts:
    """Holds the measurements that only Windows has. A program's path is None if the build would not find it."""

    long_paths: bool
    symlinks: bool
    code_page: int
    link: Path | None
    tar: Path | None
    resource_compiler: Path | None
    manifest_tool: Path | None
    driver_hip: Path | None
    """The GPU driver may have put its own HIP runtime into System32."""
    installed_hip_sdk: Path | None
    scanned_by_defender: bool
    smart_app_control: bool


@dataclass(frozen=True)
class HostFacts:
    """Holds everything that the doctor's checks read, so that they need no access to the machine."""

    git_settings: Mapping[str, str] | None
    """These are git's `core.*` settings in lower case, or None if git is not installed."""
    pythons: tuple[Path, ...]
    ninja_version: str | None
    msvc_toolset: str | None
    hip_path: str
    work_folder: Path
    free_disk: int
    memory: int
    windows: WindowsFacts | None


def memory() -> int:
    """Return the bytes of memory that a build can use: the machine's, or its container's share."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # There may be no container, or its limit may be the word `max`.
        return min(total, int(_CONTAINER_MEMORY_LIMIT.read_text()))
    return total


def default_jobs() -> int:
    """Return how many compilers can run at once: one for each core, as far as the memory allows."""
    return max(1, min(cores(), memory() // _MEMORY_PER_COMPILER))


def measure_host(host: Host, pythons: Sequence[Path], work_folder: Path) -> HostFacts:
    """Measure the machine as a build sees it. `host` must already carry the developer prompt's variables."""
    nearest_existing = next(path for path in (work_folder, *work_folder.parents) if path.is_dir())
    ninja = host.which("ninja")
    return HostFacts(
        git_settings=_git_settings(Git(host.runner, nearest_existing)),
        pythons=tuple(pythons),
        ninja_version=host.runner.capture([ninja, "--version"], timeout=20).text if ninja else None,
        msvc_toolset=host.variable("VCToolsVersion") or None,
        hip_path=host.variable("HIP_PATH"),
        work_folder=work_folder,
        free_disk=shutil.disk_usage(nearest_existing).free,
        memory=memory(),
        windows=_measure_windows(host),
    )


def _git_settings(git: Git) -> dict[str, str] | None:
    if not git.installed:
        return None
    settings = {}
    for line in git.attempt("config", "--get-regexp", r"^core\.", plain=True).text.lower().splitlines():
        name, _, value = line.partition(" ")
        settings[name] = value
    return settings


def _measure_windows(host: Host) -> WindowsFacts | None:
    """Read the registry and look for the programs that a build runs. Return None on any other system."""
    if sys.platform != "win32":
        return None
    else:  # This `else` is what tells mypy that the rest runs only on Windows.
        control = r"SYSTEM\CurrentControlSet\Control"
        system32 = Path(host.variable("SystemRoot"), "System32")
        windows_tar = system32 / "tar.exe"  # A build puts System32 first on its PATH.
        hip_sdk = Path(host.variable("ProgramFiles"), "AMD", "ROCm")
        return WindowsFacts(
            long_paths=_is_on_in_registry(rf"{control}\FileSystem", "LongPathsEnabled"),
            symlinks=_can_make_symlinks(),
            code_page=ctypes.windll.kernel32.GetACP(),
            link=host.which("link.exe"),
            tar=windows_tar if windows_tar.is_file() else host.which("tar.exe"),
            # CMake accepts LLVM's tools in place of the Windows SDK's.
            resource_compiler=host.which("rc.exe") or host.which("llvm-rc.exe"),
            manifest_tool=host.which("mt.exe") or host.which("llvm-mt.exe"),
            driver_hip=max(system32.glob("amdhip64*.dll"), default=None),
            installed_hip_sdk=hip_sdk if hip_sdk.is_dir() else None,
            scanned_by_defender=_defender_is_scanning(),
            smart_app_control=_is_on_in_registry(rf"{control}\CI\Policy", "VerifiedAndReputablePolicyState"),
        )


def _is_on_in_registry(key: str, name: str) -> bool:
    """Return whether this value under HKEY_LOCAL_MACHINE exists and is 1."""
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened_key:
            value, _ = winreg.QueryValueEx(opened_key, name)
            return bool(value == 1)
    return False


def _defender_is_scanning() -> bool:
    protection = r"SOFTWARE\Microsoft\Windows Defender\Real-Time Protection"
    if _is_on_in_registry(protection, "DisableRealtimeMonitoring"):
        return False
    with suppress(OSError):
        return any(process.info["name"] == "MsMpEng.exe" for process in psutil.process_iter(["name"]))
    return False


def _can_make_symlinks() -> bool:
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        link = Path(folder, "link")
        link.symlink_to("target")
        return link.is_symlink()
    return False
