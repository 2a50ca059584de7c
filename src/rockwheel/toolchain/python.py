"""Finds the Windows Python that a wheel is built for."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError, UsageError
from rockwheel.system.host import Host
from rockwheel.toolchain.conda import conda_prefix

CROSS_DEFAULT = "3.12"
_OLDEST_MINOR_VERSION = 10
_DESCRIBE_YOURSELF = (
    "import json, sys, sysconfig; print(json.dumps(['%d.%d' % sys.version_info[:2], sys.executable, "
    "sysconfig.get_platform(), sysconfig.get_config_var('Py_GIL_DISABLED')]))"
)


@dataclass(frozen=True)
class TargetPython:
    """Describes a 64-bit Windows Python. On a cross host, only Wine can run its executable."""

    version: str
    executable: Path
    free_threaded: bool = False

    @property
    def installation(self) -> Path:
        """Return the folder with the headers and import libraries. For a virtual environment, that is its base."""
        folder = self.executable.parent
        configuration = folder.parent / "pyvenv.cfg"
        if not configuration.is_file():
            return folder
        home = re.search(r"^home *= *(.+)$", configuration.read_text("utf-8", "replace"), re.MULTILINE)
        return Path(home[1].strip()) if home else folder

    @property
    def full_version(self) -> str:
        """Return the version of the headers that a wheel is compiled with, such as `3.12.4`."""
        header = self.installation / "include/patchlevel.h"
        text = header.read_text("utf-8", "replace") if header.is_file() else ""
        match = re.search(r'#define PY_VERSION\s+"([\w.+]+)"', text)
        return match[1] if match else self.version

    @property
    def abi(self) -> str:
        """Return the ABI tag, such as `cp312`, or `cp314t` for a free-threaded Python."""
        suffix = "t" if self.free_threaded else ""
        return f"cp{self.version.replace('.', '')}{suffix}"

    @property
    def tag(self) -> str:
        """Return the tag of this Python's wheels, such as `cp312-cp312-win_amd64`."""
        return f"{self.abi.removesuffix('t')}-{self.abi}-win_amd64"


def python_version(wanted: str) -> str | None:
    """Return `3.12` for `3.12`, `3.12.4` or `cp312`. Return None for anything else, such as a path."""
    match = re.fullmatch(r"(?:3\.|cp3|py3)(?P<minor>\d+)(?:\.\d+)?", wanted.strip().lower())
    if match is None:
        return None
    if int(match["minor"]) < _OLDEST_MINOR_VERSION:
        raise UsageError(
            f"Python {wanted} is too old for PyTorch.", 'Use 3.10 or later. In TOML, quote it: "3.10".'
        )
    return f"3.{match['minor']}"


def find_python(host: Host, wanted: str | None) -> TargetPython:
    """Find the Python that a value of --python names: a version, a python.exe or its folder.

    On Windows a version must be installed. A cross host fetches it from conda-forge.
    """
    if wanted is None:
        wanted = sys.executable if host.windows else CROSS_DEFAULT
    version = python_version(wanted)
    if version is None:
        return _find_by_path(host, wanted)
    if host.windows:
        return _find_installed(host, version)
    return TargetPython(version, fetch_python(host, version))


def fetch_python(host: Host, version: str) -> Path:
    """Return the python.exe of conda-forge's Windows Python, for a series such as `3.12` or one release of it."""
    return conda_prefix(host, f"python-{version}", [f"python {version}.*"], for_windows=True) / "python.exe"


def _find_by_path(host: Host, wanted: str) -> TargetPython:
    path = Path(wanted).absolute()
    executable = path / "python.exe" if path.is_dir() else path
    if executable.is_file():
        python = _describe_by_running(host, executable) if host.windows else _describe_by_files(executable)
        if python:
            return python
    raise UsageError(
        f"--python {wanted} is neither a version nor a 64-bit Windows Python.",
        "Give a version such as 3.12, or the path of a python.exe that has its include and libs folders.",
    )


def _find_installed(host: Host, version: str) -> TargetPython:
    for command in _candidate_commands(host, version):
        python = _describe_by_running(host, *command)
        if python and python.version == version:
            return python
    raise HostError(
        f"No 64-bit Python {version} is installed.",
        f"Run `winget install Python.Python.{version}`, or give --python the path of its python.exe.",
    )


def _candidate_commands(host: Host, version: str) -> Iterator[list[str | Path]]:
    """Yield the commands that may start this version: rockwheel's own Python, `py`, and each one on PATH."""
    yield [sys.executable]
    py_launcher = host.which("py")
    if py_launcher:
        yield [py_launcher, f"-{version}"]
    # actions/setup-python puts each version on PATH as python.exe, in a folder of its own.
    folders = dict.fromkeys(filter(None, host.variable("PATH").split(os.pathsep)))
    for name in (f"python{version}.exe", "python.exe"):
        for folder in folders:
            # Unlike Path.is_file, this does not raise for a folder that cannot be read.
            if os.path.isfile(Path(folder, name)):  # noqa: PTH113
                yield [Path(folder, name)]


def _describe_by_running(host: Host, *command: str | Path) -> TargetPython | None:
    """Ask a program which Python it is. Return None unless it is a 64-bit Windows Python."""
    result = host.runner.capture([*command, "-I", "-c", _DESCRIBE_YOURSELF], timeout=60)
    last_line = result.text.rpartition("\n")[2]  # A site hook may print a banner first.
    try:
        version, executable, platform, free_threaded = json.loads(last_line)
    except (TypeError, ValueError):
        return None  # The Microsoft Store's python.exe only prints an advertisement.
    if platform != "win-amd64":
        return None
    return TargetPython(version, Path(executable), bool(free_threaded))


def _describe_by_files(executable: Path) -> TargetPython | None:
    """Read the version of a Python that this host cannot run from the name of its import library."""
    for library in executable.parent.glob("libs/python3*.lib"):
        minor_version = library.stem.removeprefix("python3")
        if minor_version.isdigit():
            return TargetPython(f"3.{minor_version}", executable)
    return None
