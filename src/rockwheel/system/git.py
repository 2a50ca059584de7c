"""Runs git, and turns its failures into errors that the user can act on."""

import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rockwheel.core.errors import HostError, ToolError, UsageError
from rockwheel.system.process import Completed, Runner
from rockwheel.system.retry import retry

# A git hook sets these, and they would point our commands at the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_SECONDS_BETWEEN_TRIES = (1, 3, 6)
# git exits with 128 for these as for a network failure, but trying again would not help.
_REPOSITORY_OR_REF_NOT_FOUND = re.compile(
    "couldn't find remote ref|not our ref|Repository not found|not appear to be a git repo|invalid refspec"
)


class Head(NamedTuple):
    """Identifies the commit that a repository has checked out."""

    commit: str
    time: int
    """This is the committer's date, in seconds since 1970."""


def repository_url(name: str) -> str:
    """Return the address to give git for a folder, for GitHub's `owner/name`, or for a URL."""
    if Path(name).exists():
        return str(Path(name).resolve())
    if re.fullmatch(r"[\w-]+/[\w.-]+", name):
        return f"https://github.com/{name}"
    return name


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder."""

    runner: Runner
    folder: Path

    @property
    def installed(self) -> bool:
        """Return whether git is on the PATH."""
        return shutil.which("git", path=self.runner.environment.get("PATH", "")) is not None

    @property
    def is_repository(self) -> bool:
        """Return whether the folder is the top of a repository, and git is there to read it."""
        return (self.folder / ".git").exists() and self.installed

    def attempt(
        self, *arguments: str | Path, plain: bool = False, env: Mapping[str, str] | None = None
    ) -> Completed:
        """Run a command and return its result, even if it fails.

        With `plain`, rockwheel overrides no setting of git's, so that the user's own can be read.
        """
        inherited = {
            name: value
            for name, value in self.runner.environment.items()
            if name not in _REPOSITORY_VARIABLES
        }
        command: list[str | Path] = ["git"]
        if not plain:
            # CI checkouts often belong to another user, which git refuses by default.
            command += ["-c", f"safe.directory={self.folder.as_posix()}", "-c", "core.longpaths=true"]
        environment = {**inherited, "LC_ALL": "C", **(env or {})}
        return self.runner.capture([*command, *arguments], cwd=self.folder, env=environment)

    def run(self, *arguments: str | Path, **variables: str) -> str:
        """Run a command with these extra environment variables. Return its output, or raise ToolError."""
        completed = self.attempt(*arguments, env=variables)
        if completed.code:
            raise ToolError(
                f"git failed in {self.folder}: {completed.complaint}",
                "Run `git status` there to see what state the repository is in.",
            )
        return completed.text

    def run_with_retries(self, *arguments: str | Path, repair: Callable[[], None] = lambda: None) -> str:
        """Run a command that uses the network, and try again if it fails. `repair` runs before each try."""

        def try_once() -> str:
            repair()
            completed = self.attempt(*arguments)
            if completed.code == 0:
                return completed.text
            if _REPOSITORY_OR_REF_NOT_FOUND.search(completed.complaint):
                raise UsageError(
                    f"git cannot find the repository or the ref: {completed.complaint}",
                    "Check the repository's address and the name of the ref.",
                )
            raise HostError(
                f"git failed {len(_SECONDS_BETWEEN_TRIES) + 1} times in {self.folder}: {completed.complaint}",
                "Check the network and run the same command again. It resumes where it stopped.",
            )

        return retry(try_once, _SECONDS_BETWEEN_TRIES, lambda error: isinstance(error, HostError))

    def commit(self, revision: str) -> str | None:
        """Return the full hash of the commit that `revision` names, or None if the repository lacks it."""
        completed = self.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )
        return None if completed.code else completed.text

    def head(self) -> Head | None:
        """Return the checked-out commit, or None if the folder is not the top of a repository with one."""
        if not self.is_repository:
            return None
        completed = self.attempt("log", "-1", "--no-show-signature", "--format=%H %ct")
        if completed.code:
            return None
        commit, seconds = completed.text.split()
        return Head(commit, int(seconds))
