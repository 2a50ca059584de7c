"""Runs our own pip, for any environment."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.system.process import Completed
from rockwheel.system.retry import retry


@dataclass(frozen=True)
class Index:
    """Where packages come from. With neither URL, pip's own settings decide."""

    url: str | None = None
    find_links: str | None = None
    cache_dir: Path | None = None

    @property
    def cache_flags(self) -> list[str]:
        return ["--cache-dir", str(self.cache_dir)] if self.cache_dir else []

    @property
    def flags(self) -> list[str]:
        places = {"--index-url": self.url, "--find-links": self.find_links}
        return [word for flag, value in places.items() if value for word in (flag, value)] + self.cache_flags


def pip(host: Host, *arguments: str | Path, cwd: Path | None = None) -> Completed:
    quiet = ["--disable-pip-version-check", "--no-input"]
    env = {**host.environment, "PYTHONUTF8": "1"}
    return host.runner.capture([sys.executable, "-m", "pip", *quiet, *arguments], cwd=cwd, env=env)


def download_wheel(host: Host, requirement: str, python_version: str, platform: str, index: Index) -> Path:
    """One wheel for another platform, without its dependencies, kept in the cache. None of its code runs."""
    folder = host.cache / "wheels"
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [
        "--no-deps",
        "--only-binary=:all:",
        f"--platform={platform}",
        f"--python-version={python_version}",
    ]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        command = ["download", *wanted, "--retries=2", f"--dest={scratch}", requirement]
        done = pip(host, *command, *index.flags)
        # The SDK's index may lack ordinary packages. Without a network, what was fetched before still serves.
        others = [*[index.cache_flags] * bool(index.url), ["--no-index", f"--find-links={folder}"]]
        if done.code and all(pip(host, *command, *flags).code for flags in others):
            raise HostError(
                f"pip cannot download {requirement}: {done.complaint.splitlines()[-1]}",
                "Name an index that has it with --index-url, or a folder with --find-links.",
            )
        (wheel,) = Path(scratch).glob("*.whl")
        return retry(lambda: wheel.replace(folder / wheel.name))
