"""Keeps a clone of rockwheel's own, which holds as much of a checkout's history as a search needs.

Commits come from the user's checkout if it has them, and otherwise from its remotes. The checkout is only read.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import remember_urls
from rockwheel.source.own_repository import FETCH, check_out, fetch_commit, keeping_ref, open_repository
from rockwheel.system.git import Git
from rockwheel.system.host import Host

_FIRST_DEPTH = 128
_GROWTH = 4
_DEEPEST_GUESS = 2048
"""A short hash may be a typing error, which should not cost the download of a whole history."""
_SHORT_HASH = re.compile(r"[0-9a-fA-F]{4,39}")
_NAME_AND_STEPS = re.compile(r"([^~^]*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class History:
    """Fetches commits into the clone, and checks them out there."""

    host: Host
    git: Git
    """This runs in the clone."""
    checkout: Git
    remotes: Mapping[str, str]
    """This has the address of each of the checkout's remotes, with `origin` first."""

    @classmethod
    def open(cls, host: Host, checkout: Path, folder: Path) -> "History":
        """Create the clone in `folder`, or take up the one that is there. The caller must hold a lock on it."""
        # A partial clone would otherwise download into itself whatever we ask it about.
        users_git = Git(host.with_variables({"GIT_NO_LAZY_FETCH": "1"}).runner, checkout)
        remotes = {}
        for name in sorted(users_git.run("remote").splitlines(), key=lambda name: name != "origin"):
            url = users_git.run("remote", "get-url", "--", name)
            remember_urls(url)
            is_folder = ":" not in url and (checkout / url).is_dir()
            remotes[name] = str((checkout / url).resolve()) if is_folder else url
        # Cherry-picks and relative addresses of submodules are looked up in these.
        git = open_repository(host, folder, {"origin": str(checkout), **remotes})
        return cls(host, git, users_git, remotes)

    def resolve(self, ref: str, near: Sequence[str] = ()) -> str:
        """Fetch the commit that the user means by `ref`, and return its hash.

        A short hash that the checkout lacks is sought in the history of the commits in `near`.
        """
        commit = self.checkout.commit(ref)
        if commit and self.fetch(commit):
            return commit
        match = _NAME_AND_STEPS.fullmatch(ref)
        assert match
        name, steps = match.groups()
        start = self.checkout.commit(name)
        start = start if start and self.fetch(start) else self._fetch_by_name(name)
        if start or _SHORT_HASH.fullmatch(name):
            revision, tips = (start + steps, [start]) if start else (ref, near)
            self.deepen(tips, lambda: self.git.commit(revision) is not None, _DEEPEST_GUESS)
            if commit := self.git.commit(revision):
                return commit
        raise UsageError(
            f"Neither {self.checkout.folder} nor a remote of it has a commit '{ref}'.",
            "Give a branch, a tag or a commit's full hash.",
        )

    def fetch(self, commit: str) -> bool:
        """Get a commit by its full hash, without its history. Return False if no repository has it."""
        return fetch_commit(self.git, commit, self.checkout, list(self.remotes.values()))

    def _fetch_by_name(self, name: str) -> str | None:
        """Return the commit that a branch, a tag or a full hash names in the first remote that has it."""
        if not name or re.search(r"^[-+]|[\s:*]", name):  # git would take these for an option or a refspec.
            return None
        if self.git.commit(name) == name and self.fetch(name):
            return name
        for remote, url in self.remotes.items():
            with suppress(UsageError):
                self.host.progress.update(f"fetching {name}")
                self.git.run_with_retries(*FETCH, "--depth=1", "--", url, name.removeprefix(f"{remote}/"))
                commit = self.git.run("rev-parse", "FETCH_HEAD^{commit}")
                self.git.run("update-ref", keeping_ref(commit), commit)
                return commit
        return None

    def fetch_range(self, good: str, bad: str) -> None:
        """Get every commit that `bad` has and `good` lacks, or raise UsageError if they make no range."""
        # The range is whole once every line of descent in it meets the good commit's history.
        self.deepen([good, bad], lambda: not self.git.run("rev-list", "--max-parents=0", bad, f"^{good}"))
        if self.is_ancestor(bad, good):
            raise UsageError(
                f"The bad commit {bad[:12]} is not later than the good commit {good[:12]}.",
                "Give the last commit that worked to --good, and a later one that fails to --bad.",
            )
        if self._cut_ends(bad, f"^{good}"):
            raise UsageError(
                f"{self.checkout.folder} is a shallow clone, and no remote has the commits before {bad[:12]}.",
                "Add the repository that it was cloned from, with `git remote add origin URL`.",
            )
        if self.git.attempt("merge-base", good, bad).code:
            raise UsageError(
                f"The commits {good[:12]} and {bad[:12]} share no history.", "Give two commits of one branch."
            )

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Return whether the history that has been fetched so far leads from `newer` to `older`."""
        return self.git.attempt("merge-base", "--is-ancestor", older, newer).code == 0

    def deepen(self, tips: Sequence[str], is_enough: Callable[[], bool], deepest: int | None = None) -> None:
        """Fetch ever more history of these commits until that is enough, or until there is no more."""
        for url in (None, *self.remotes.values()):
            depth = _FIRST_DEPTH
            while tips and not is_enough() and (deepest is None or depth <= deepest):
                ends = self._cut_ends(*tips)
                self._fetch_behind(ends, depth, url)
                if self._cut_ends(*tips) == ends:
                    break
                depth *= _GROWTH

    def _fetch_behind(self, ends: set[str], depth: int, url: str | None) -> None:
        """Fetch the history of these commits from a remote, or without `url` from the checkout."""
        self.host.progress.update(f"fetching {depth} more commits")
        command = [*FETCH, f"--depth={depth}", "--"]
        for end in sorted(ends):  # One repository need not have them all.
            if url:
                with suppress(UsageError):
                    self.git.run_with_retries(*command, url, end)
            elif self.checkout.commit(end):
                self.git.attempt(*command, self.checkout.folder, end)

    def _cut_ends(self, *revisions: str) -> set[str]:
        """Return those commits of a range whose parents have not been fetched."""
        shallow = self.git.folder / ".git/shallow"
        cut = shallow.read_text(encoding="ascii").split() if shallow.exists() else []
        return set(cut).intersection(self.git.run("rev-list", *revisions).split())

    def subject(self, commit: str) -> str:
        """Return the first line of a commit's message."""
        return self.git.run("log", "-1", "--no-show-signature", "--format=%s", commit)

    def commit_time(self, commit: str) -> int:
        """Return a commit's date, in seconds since 1970."""
        return int(self.git.run("log", "-1", "--no-show-signature", "--format=%ct", commit))

    def changed_files(self, old: str, new: str) -> list[str]:
        """Return the files of `new` that differ from those of `old`."""
        listing = self.git.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", old, new)
        return list(filter(None, listing.split("\0")))

    def earlier_names(self, old: str, new: str) -> dict[str, str]:
        """Map each file that was renamed between two commits to its name in `old`."""
        listing = self.git.run("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", old, new)
        fields = listing.split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def check_out(self, commit: str) -> None:
        """Make the clone's files those of this commit, with its submodules at any depth."""
        self.host.progress.update(f"checking out {commit[:12]}")
        check_out(self.host, self.git, commit, self.checkout)
