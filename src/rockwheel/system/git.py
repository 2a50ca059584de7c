"""Questions and orders to git."""

import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError, ToolError, UsageError
from rockwheel.system.process import Completed, Runner
from rockwheel.system.retry import retry

# A git hook sets these, and they would point our commands at the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_PAUSES = (1, 3, 6)
_NO_SUCH_THING = re.compile(
    "couldn't find remote ref|not our ref|Repository not found|not appear to be a git repo|invalid refspec"
)


def repository_url(name: str) -> str:
    """A URL as it is, a folder made absolute, or `owner/name` on GitHub."""
    if Path(name).exists():
        return str(Path(name).resolve())
    return f"https://github.com/{name}" if re.fullmatch(r"[\w-]+/[\w.-]+", name) else name


@dataclass(frozen=True)
class Git:
    runner: Runner
    folder: Path

    @property
    def installed(self) -> bool:
        return shutil.which("git", path=self.runner.environment.get("PATH", "")) is not None

    def attempt(
        self, *arguments: str | Path, plain: bool = False, env: Mapping[str, str] | None = None
    ) -> Completed:
        """`plain` leaves out our own settings, to see the user's."""
        inherited = {k: v for k, v in self.runner.environment.items() if k not in _REPOSITORY_VARIABLES}
        # CI checkouts often belong to another user, which git refuses by default.
        settings = ["-c", f"safe.directory={self.folder.as_posix()}", "-c", "core.longpaths=true"]
        return self.runner.capture(
            ["git", *([] if plain else settings), *arguments],
            cwd=self.folder,
            env={**inherited, "LC_ALL": "C", **(env or {})},
        )

    def run(self, *arguments: str | Path, **variables: str) -> str:
        done = self.attempt(*arguments, env=variables)
        if done.code:
            raise ToolError(
                f"git failed in {self.folder}: {done.complaint}",
                "Run `git status` there to see what state the repository is in.",
            )
        return done.text

    def run_with_retries(self, *arguments: str | Path, repair: Callable[[], None] = lambda: None) -> str:
        """Run a command that uses the network, trying again if it fails. `repair` runs before each try."""

        def once() -> str:
            repair()
            done = self.attempt(*arguments)
            if not done.code:
                return done.text
            if _NO_SUCH_THING.search(done.complaint):
                raise UsageError(
                    f"git cannot find that: {done.complaint}", "Check the repository and the ref."
                )
            raise HostError(
                f"git failed {len(_PAUSES) + 1} times in {self.folder}: {done.complaint}",
                "Check the network and run the same command again; it goes on from here.",
            )

        return retry(once, _PAUSES, lambda error: isinstance(error, HostError))

    def commit(self, revision: str) -> str | None:
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return None if done.code else done.text

    def head(self) -> tuple[str, int] | None:
        """The commit and its time, or None where the folder is not the top of a repository."""
        if not ((self.folder / ".git").exists() and self.installed):
            return None
        done = self.attempt("log", "-1", "--no-show-signature", "--format=%H %ct")
        if done.code:
            return None
        commit, seconds = done.text.split()
        return commit, int(seconds)
