"""Finds out how this host runs a Windows program: directly, under Wine, or not at all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.retry import retry

INSTALL_WINE = "Install Wine; on Debian, run `apt-get install wine wine64`."

_ESSENTIAL = ("HOME", "USER", "USERNAME", "USERPROFILE", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "TEMP", "TMP")
# Python's platform and subprocess modules read these, and MIOpen keeps its caches there. Wine sets its own.
_ESSENTIAL_ON_WINDOWS = (
    "APPDATA",
    "COMSPEC",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
)
# Users hide a GPU with these, most often a processor's own GPU beside the card (TheRock#3392).
_GPU_VISIBILITY = (
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
)
_DLL_OVERRIDES = (
    # Wine must not open a debugger or an installer's dialogue, or add desktop entries.
    "winedbg.exe,mscoree,mshtml,winemenubuilder.exe=d",
    # Wine's WMI makes Python's platform module hang.
    "wbemprox=d",
    # Wine's C runtime is too old for torch, so Microsoft's is used where Python ships it.
    "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b",
)
# Wine's setup now and then loses one of its processes, and its server then stays for three seconds.
_SETUP_RETRY_PAUSES = (5, 5)


@dataclass(frozen=True)
class Launcher:
    """Describes how to start a Windows program on this host."""

    prefix: tuple[Path, ...]
    """These words go before the program in its command. On Windows there are none."""
    environment: Mapping[str, str]
    """The environment is bare, so that nothing on the caller's PATH can hide a missing DLL."""


def find_launcher(host: Host) -> Launcher | None:
    """Return the launcher for Windows programs, or None if this is not Windows and has no Wine."""
    environment = _callers_variables(host, _ESSENTIAL + _GPU_VISIBILITY)
    if host.windows:
        environment |= _callers_variables(host, _ESSENTIAL_ON_WINDOWS)
        environment["PATH"] = str(Path(environment.get("SYSTEMROOT", "C:/Windows"), "System32"))
        return Launcher((), environment)
    wine = host.which("wine") or host.which("wine64")
    if wine is None:
        return None
    environment |= {
        "PATH": host.variable("PATH"),  # Only Wine itself sees this. Windows programs get the prefix's PATH.
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(host.cache / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join(_DLL_OVERRIDES),
        "KMP_AFFINITY": "disabled",  # OpenMP runtimes fail on Wine's description of the processors.
    }
    return Launcher((wine,), environment)


def _callers_variables(host: Host, names: Iterable[str]) -> dict[str, str]:
    return {name: host.environment[name] for name in names if name in host.environment}


@contextmanager
def ready(host: Host, launcher: Launcher) -> Iterator[None]:
    """Set Wine up if need be, and keep it running for the block. On Windows this does nothing.

    An idle `cmd` keeps Wine's server alive, since a cold start costs each program more than a second.
    """
    if not launcher.prefix:
        yield
        return
    retry(
        lambda: _make_wine_prefix(host, launcher),
        _SETUP_RETRY_PAUSES,
        is_temporary=lambda error: isinstance(error, HostError),
    )
    with host.runner.start([*launcher.prefix, "cmd", "/k", "echo", "up"], env=launcher.environment) as shell:
        assert shell.stdout
        for line in shell.stdout:
            if line.startswith(b"up"):
                break
        yield


def _make_wine_prefix(host: Host, launcher: Launcher) -> None:
    """Create Wine's Windows 10 installation in the cache, unless an earlier run completed it."""
    prefix = Path(launcher.environment["WINEPREFIX"])
    with host.lock(host.cache / "wine.lock", "the Wine prefix"):
        if (prefix / ".complete").exists():
            return
        host.progress.update("making a Wine prefix")
        remove(prefix)
        result = host.runner.capture(
            [*launcher.prefix, "winecfg", "-v", "win10"], env=launcher.environment, timeout=600
        )
        if result.code:
            raise HostError(
                f"Wine does not start: {result.complaint}", "Install a 64-bit Wine, version 8 or later."
            )
        (prefix / ".complete").touch()
