"""Finds the Windows Python that a wheel is built for."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError, UsageError
from rockwheel.system.host import Host
from rockwheel.toolchain.conda import conda_prefix

CROSS_DEFAULT = "3.12"
_PROBE = (
    "import json, sys, sysconfig as c; print(json.dumps("
    "['%d.%d' % sys.version_info[:2], sys.executable, c.get_platform(), c.get_config_var('Py_GIL_DISABLED')]))"
)


@dataclass(frozen=True)
class TargetPython:
    version: str
    executable: Path
    free_threaded: bool = False

    @property
    def abi(self) -> str:
        return f"cp{self.version.replace('.', '')}{'t' * self.free_threaded}"

    @property
    def tag(self) -> str:
        return f"{self.abi.removesuffix('t')}-{self.abi}-win_amd64"


def python_version(wanted: str) -> str | None:
    """`3.12` for 3.12, 3.12.4 or cp312; None for a path."""
    match = re.fullmatch(r"(?:3\.|cp3|py3)(\d+)(?:\.\d+)?", wanted.strip().lower())
    if match and int(match[1]) < 10:
        raise UsageError(
            f"Python {wanted} is too old for PyTorch.", 'Use 3.10 or later. In TOML, quote it: "3.10".'
        )
    return f"3.{match[1]}" if match else None


def find_python(host: Host, wanted: str | None) -> TargetPython:
    """`wanted` is a version, a python.exe or its folder."""
    if wanted is None:
        wanted = sys.executable if host.windows else CROSS_DEFAULT
    if version := python_version(wanted):
        if host.windows:
            return _installed(host, version)
        prefix = conda_prefix(host, f"python-{version}", [f"python {version}.*"], for_windows=True)
        return TargetPython(version, prefix / "python.exe")

    path = Path(wanted).absolute()
    executable = path / "python.exe" if path.is_dir() else path
    found = executable.is_file() and (_ask(host, executable) if host.windows else _from_files(executable))
    if not found:
        raise UsageError(
            f"--python {wanted} is neither a version nor a 64-bit Windows Python.",
            "Give a version such as 3.12, or the path of a python.exe that has its include and libs folders.",
        )
    return found


def _installed(host: Host, version: str) -> TargetPython:
    commands: list[list[str | Path]] = [[sys.executable]]
    if launcher := host.which("py"):
        commands.append([launcher, f"-{version}"])
    # actions/setup-python puts each version on PATH as python.exe, in a folder of its own.
    folders = dict.fromkeys(filter(None, host.variable("PATH").split(os.pathsep)))
    programs = (Path(folder, f"{name}.exe") for name in (f"python{version}", "python") for folder in folders)
    commands += [[path] for path in programs if os.path.isfile(path)]  # noqa: PTH113 - it never raises
    for command in commands:
        if (python := _ask(host, *command)) and python.version == version:
            return python
    raise HostError(
        f"No 64-bit Python {version} is installed.",
        f"Run `winget install Python.Python.{version}`, or give --python the path of its python.exe.",
    )


def _ask(host: Host, *command: str | Path) -> TargetPython | None:
    done = host.runner.capture([*command, "-I", "-c", _PROBE], timeout=60)
    try:
        # The Microsoft Store's python.exe prints an advertisement, and a site hook may print a banner.
        version, executable, platform, free_threaded = json.loads(done.text.rpartition("\n")[2])
    except (TypeError, ValueError):
        return None
    return TargetPython(version, Path(executable), bool(free_threaded)) if platform == "win-amd64" else None


def _from_files(executable: Path) -> TargetPython | None:
    for library in executable.parent.glob("libs/python3*.lib"):
        if minor := re.fullmatch(r"python3(\d+)", library.stem):
            return TargetPython(f"3.{minor[1]}", executable)
    return None
