"""Describes the machine that rockwheel runs on, as it was when the command started."""

import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from rockwheel.core.progress import Progress
from rockwheel.system.files import locked
from rockwheel.system.process import Runner

SETTINGS_FILE = "rockwheel.toml"


def default_settings_file() -> Path | None:
    """Return the file that ROCKWHEEL_CONFIG names, or else this folder's rockwheel.toml in any letter case."""
    named_file = os.environ.get("ROCKWHEEL_CONFIG", "").strip()
    if named_file:
        return Path(named_file)
    return next((path for path in Path().iterdir() if path.name.lower() == SETTINGS_FILE), None)


def cores() -> int:
    """Return the number of processor cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Host:
    """Gives access to the machine: its programs, its environment, rockwheel's cache and the progress display."""

    runner: Runner
    cache: Path
    windows: bool
    progress: Progress
    may_fetch: bool = True
    """A dry run sets this to False. Nothing is downloaded then, and a tool's path is where it would be."""

    @classmethod
    def here(cls, progress: Progress | None = None) -> "Host":
        """Describe the current machine, with a copy of the process's environment."""
        cache = os.environ.get("ROCKWHEEL_CACHE_DIR") or platformdirs.user_cache_dir("rockwheel", False)
        return cls(Runner(dict(os.environ)), Path(cache).resolve(), os.name == "nt", progress or Progress())

    @property
    def environment(self) -> Mapping[str, str]:
        return self.runner.environment

    def variable(self, name: str) -> str:
        """Return a variable's value, or "" if it is unset. Windows reports every name in upper case."""
        return self.environment.get(name) or self.environment.get(name.upper(), "")

    def with_variables(self, variables: Mapping[str, str]) -> "Host":
        """Return a host that has these variables in place of any with the same name in any letter case."""
        replaced = {name.upper() for name in variables}
        unchanged = {name: value for name, value in self.environment.items() if name.upper() not in replaced}
        return replace(self, runner=replace(self.runner, environment={**unchanged, **variables}))

    def which(self, program: str) -> Path | None:
        """Find a program on this host's PATH."""
        found = shutil.which(program, path=self.variable("PATH"))
        return Path(found).absolute() if found else None

    def lock(self, path: Path, what: str) -> AbstractContextManager[None]:
        """Hold a lock file for the block. If another process has it, warn of the wait for `what`."""
        return locked(path, what, self.progress.warn)
