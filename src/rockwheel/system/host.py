"""The machine, as read once at the start."""

import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from rockwheel.core.progress import Progress
from rockwheel.core.secrets import remember_secrets
from rockwheel.system.locks import locked
from rockwheel.system.process import Runner

SETTINGS_FILE = "rockwheel.toml"


def default_settings_file() -> Path | None:
    """The one that ROCKWHEEL_CONFIG names, or the current folder's in any letter case."""
    if named := os.environ.get("ROCKWHEEL_CONFIG", "").strip():
        return Path(named)
    return next((path for path in Path().iterdir() if path.name.lower() == SETTINGS_FILE), None)


def cores() -> int:
    """Those that this process may use."""
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


@dataclass(frozen=True)
class Host:
    runner: Runner
    cache: Path
    windows: bool
    progress: Progress
    may_fetch: bool = True
    """False in a dry run: tools are named by where they would be."""

    @classmethod
    def here(cls, progress: Progress | None = None) -> "Host":
        remember_secrets(os.environ)
        cache = os.environ.get("ROCKWHEEL_CACHE_DIR") or platformdirs.user_cache_dir("rockwheel", False)
        return cls(Runner(dict(os.environ)), Path(cache).resolve(), os.name == "nt", progress or Progress())

    @property
    def environment(self) -> Mapping[str, str]:
        return self.runner.environment

    def variable(self, name: str) -> str:
        """Windows reports every name in upper case."""
        return self.environment.get(name) or self.environment.get(name.upper(), "")

    def with_variables(self, variables: Mapping[str, str]) -> "Host":
        named = {name.upper() for name in variables}
        kept = {name: value for name, value in self.environment.items() if name.upper() not in named}
        return replace(self, runner=replace(self.runner, environment={**kept, **variables}))

    def which(self, program: str) -> Path | None:
        found = shutil.which(program, path=self.variable("PATH"))
        return Path(found).absolute() if found else None

    def lock(self, path: Path, what: str) -> AbstractContextManager[None]:
        return locked(path, what, self.progress.warn)
