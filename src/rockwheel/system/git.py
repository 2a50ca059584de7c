"""Questions and orders to git."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import ToolError
from rockwheel.system.process import Completed, Runner

# A git hook sets these, and they would point our commands at the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


@dataclass(frozen=True)
class Git:
    runner: Runner
    folder: Path

    @property
    def installed(self) -> bool:
        return shutil.which("git", path=self.runner.environment.get("PATH", "")) is not None

    def attempt(self, *arguments: str | Path, stdin: bytes = b"", **variables: str) -> Completed:
        env = {k: v for k, v in self.runner.environment.items() if k not in _REPOSITORY_VARIABLES}
        # CI checkouts often belong to another user, which git refuses by default.
        settings = ["-c", f"safe.directory={self.folder.as_posix()}", "-c", "core.longpaths=true"]
        return self.runner.capture(
            ["git", *settings, *arguments], cwd=self.folder, env=env | variables, stdin=stdin
        )

    def run(self, *arguments: str | Path, **variables: str) -> str:
        done = self.attempt(*arguments, stdin=b"", **variables)
        if done.code:
            raise ToolError(f"git failed in {self.folder}: {done.complaint}", "Mend that and run again.")
        return done.text

    def head(self) -> tuple[str, int] | None:
        """The commit and its time, or None where the folder is not the top of a repository."""
        if not ((self.folder / ".git").exists() and self.installed):
            return None
        done = self.attempt("log", "-1", "--no-show-signature", "--format=%H %ct")
        if done.code:
            return None
        commit, seconds = done.text.split()
        return commit, int(seconds)
