"""How this host runs a Windows program: directly, under Wine, or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.retry import retry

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
_OVERRIDES = (
    "winedbg.exe,mscoree,mshtml,winemenubuilder.exe=d",  # no debugger, installer dialogue or desktop entry
    "wbemprox=d",  # WMI hangs Python's platform module
    "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b",  # Microsoft's, where Python has them: Wine's are too old
)
_PAUSES = (5, 5)


@dataclass(frozen=True)
class Launcher:
    prefix: tuple[Path, ...]
    """The words that go before a Windows program."""
    environment: Mapping[str, str]
    """A bare one, with nothing of the build or the caller on PATH."""


def find_launcher(host: Host) -> Launcher | None:
    names = _ESSENTIAL + _ESSENTIAL_ON_WINDOWS if host.windows else _ESSENTIAL
    env = {name: value for name in names if (value := host.variable(name))}
    if host.windows:
        return Launcher((), env | {"PATH": str(Path(env.get("SYSTEMROOT", "C:/Windows"), "System32"))})
    wine = host.which("wine") or host.which("wine64")
    if not wine:
        return None
    return Launcher(
        (wine,),
        env
        | {
            "PATH": host.variable("PATH"),  # for Wine itself; Windows programs get the prefix's own
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(host.cache / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": ";".join(_OVERRIDES),
            "KMP_AFFINITY": "disabled",  # OpenMP runtimes fail on Wine's account of the processors
        },
    )


@contextmanager
def ready(host: Host, launcher: Launcher) -> Iterator[None]:
    """Keep Wine up for the block. A cold start costs each program over a second."""
    if not launcher.prefix:
        yield
        return
    # Wine's setup now and then loses one of its processes. Its server stays for three seconds after that.
    retry(lambda: _make_prefix(host, launcher), _PAUSES, lambda error: isinstance(error, HostError))
    with host.runner.start([*launcher.prefix, "cmd", "/k", "echo", "up"], env=launcher.environment) as shell:
        assert shell.stdout
        next((line for line in shell.stdout if line.startswith(b"up")), None)
        yield


def _make_prefix(host: Host, launcher: Launcher) -> None:
    prefix = Path(launcher.environment["WINEPREFIX"])
    with host.lock(host.cache / "wine.lock", "the Wine prefix"):
        if (prefix / ".complete").exists():
            return
        host.progress.update("making a Wine prefix")
        remove(prefix)
        done = host.runner.capture(
            [*launcher.prefix, "winecfg", "-v", "win10"], env=launcher.environment, timeout=600
        )
        if done.code:
            raise HostError(
                f"Wine does not start: {done.complaint}", "Install a 64-bit Wine, version 8 or later."
            )
        (prefix / ".complete").touch()
