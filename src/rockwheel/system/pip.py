"""Runs rockwheel's own copy of pip, and describes where packages come from."""

import ast
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.system.process import Completed
from rockwheel.system.retry import retry

# A later section overrules an earlier one, as it does for `pip install`.
_SETTINGS_SECTIONS = ("global", "install", ":env:")


@dataclass(frozen=True)
class Index:
    """Holds the user's --index-url, --find-links and --pip-cache-dir. Without them, pip's settings decide."""

    url: str | None = None
    find_links: str | None = None
    cache_dir: Path | None = None

    @property
    def cache_flags(self) -> list[str]:
        return ["--cache-dir", str(self.cache_dir)] if self.cache_dir else []

    @property
    def flags(self) -> list[str]:
        """Return pip's flags for all three settings."""
        flags = []
        if self.url:
            flags += ["--index-url", self.url]
        if self.find_links:
            flags += ["--find-links", self.find_links]
        return flags + self.cache_flags


def pip(host: Host, *arguments: str | Path, cwd: Path | None = None) -> Completed:
    """Run pip with these arguments. It never asks a question."""
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments]
    return host.runner.capture(command, cwd=cwd, env={**host.environment, "PYTHONUTF8": "1"})


def read_pip_settings(host: Host) -> dict[str, str]:
    """Return the settings that `pip install` would get from pip's files and from the PIP_* variables."""
    result = pip(host, "config", "list")
    if result.code:
        raise HostError(
            f"pip cannot read its settings: {result.complaint}", "Correct the file that it names."
        )
    settings = {}
    for section in _SETTINGS_SECTIONS:
        for line in result.text.splitlines():  # Each line has the form section.name='value'.
            if line.startswith(f"{section}."):
                name, _, literal = line.removeprefix(f"{section}.").partition("=")
                settings[name] = ast.literal_eval(literal)
    return settings


def download_wheel(host: Host, requirement: str, python_version: str, platform: str, index: Index) -> Path:
    """Download one wheel for another platform into the cache, without its dependencies. None of its code runs."""
    folder = host.cache / "wheels"
    folder.mkdir(parents=True, exist_ok=True)
    fallbacks = []
    if index.url:
        fallbacks.append(index.cache_flags)  # The SDK's index may lack an ordinary package that pip's has.
    fallbacks.append(["--no-index", f"--find-links={folder}"])  # An earlier download needs no network.

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        command = ["download", "--no-deps", "--only-binary=:all:", "--retries=2", f"--dest={scratch}"]
        command += [f"--platform={platform}", f"--python-version={python_version}", requirement]
        result = pip(host, *command, *index.flags)
        if result.code and all(pip(host, *command, *flags).code for flags in fallbacks):
            raise HostError(
                f"pip cannot download {requirement}:\n{result.complaint}",
                "Name an index that has it with --index-url, or a folder with --find-links.",
            )
        (wheel,) = Path(scratch).glob("*.whl")
        return retry(lambda: wheel.replace(folder / wheel.name))
