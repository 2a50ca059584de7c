"""Measures the things about a machine that break builds. doctor.py checks them."""

import ctypes
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.toolchain.resources import memory


@dataclass(frozen=True)
class WindowsFacts:
    long_paths: bool
    symlinks: bool
    code_page: int
    link: Path | None
    """The first link.exe on the build's PATH."""
    tar: Path | None
    driver_hip: Path | None
    installed_hip_sdk: Path | None
    scanned_by_defender: bool
    smart_app_control: bool


@dataclass(frozen=True)
class HostFacts:
    git: Mapping[str, str] | None
    """Its `core.*` settings; None without git."""
    pythons: tuple[Path, ...]
    ninja: str | None
    toolset: str | None
    hip_path: str
    folder: Path
    free_disk: int
    memory: int
    windows: WindowsFacts | None


def measure_host(host: Host, pythons: Sequence[Path], folder: Path) -> HostFacts:
    """`host` carries the developer prompt's variables; `folder` is where the build will go."""
    existing = next(path for path in (folder, *folder.parents) if path.is_dir())
    git, ninja = Git(host.runner, existing), host.which("ninja")
    settings = git.attempt("config", "--get-regexp", r"^core\.", plain=True).text if git.installed else None
    return HostFacts(
        git=None
        if settings is None
        else dict(line.lower().partition(" ")[::2] for line in settings.splitlines()),
        pythons=tuple(pythons),
        ninja=host.runner.capture([ninja, "--version"], timeout=20).text if ninja else None,
        toolset=host.variable("VCToolsVersion") or None,
        hip_path=host.variable("HIP_PATH"),
        folder=folder,
        free_disk=shutil.disk_usage(existing).free,
        memory=memory(),
        windows=_windows_facts(host),
    )


def _windows_facts(host: Host) -> WindowsFacts | None:
    if sys.platform != "win32":
        return None
    else:
        import psutil

        control = r"SYSTEM\CurrentControlSet\Control"
        driver_hip = Path(host.variable("SystemRoot"), "System32").glob("amdhip64*.dll")
        own_tar = Path(host.variable("SystemRoot"), "System32/tar.exe")  # a build puts it first on PATH
        hip_sdk = Path(host.variable("ProgramFiles"), "AMD", "ROCm")
        defender = False
        with suppress(OSError):
            defender = any(process.info["name"] == "MsMpEng.exe" for process in psutil.process_iter(["name"]))
        paused = _registry(
            r"SOFTWARE\Microsoft\Windows Defender\Real-Time Protection", "DisableRealtimeMonitoring"
        )
        return WindowsFacts(
            long_paths=_registry(rf"{control}\FileSystem", "LongPathsEnabled") == 1,
            symlinks=_can_link(),
            code_page=ctypes.windll.kernel32.GetACP(),
            link=host.which("link.exe"),
            tar=own_tar if own_tar.is_file() else host.which("tar.exe"),
            driver_hip=max(driver_hip, default=None),
            installed_hip_sdk=hip_sdk if hip_sdk.is_dir() else None,
            scanned_by_defender=defender and paused != 1,
            smart_app_control=_registry(rf"{control}\CI\Policy", "VerifiedAndReputablePolicyState") == 1,
        )


def _registry(key: str, name: str) -> object:
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
            return winreg.QueryValueEx(opened, name)[0]
    return None


def _can_link() -> bool:
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        Path(folder, "link").symlink_to("target")
        return Path(folder, "link").is_symlink()
    return False
