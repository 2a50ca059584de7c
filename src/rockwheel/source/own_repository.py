"""Fills a repository of rockwheel's own with single commits, and checks them out with their submodules.

Nothing in such a repository is the user's, so whatever a killed run has left there is overwritten.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import remember_urls
from rockwheel.system.files import remove
from rockwheel.system.git import Git
from rockwheel.system.host import Host

_GIT_SETTINGS = {
    "core.longpaths": "true",
    "core.autocrlf": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_SUBMODULE_MODE = "160000"


class _Submodule(NamedTuple):
    """Says where a commit has a submodule, which of its commits it pins, and where that comes from."""

    path: str
    commit: str
    url: str


def open_repository(host: Host, folder: Path, remotes: Mapping[str, str]) -> Git:
    """Create a repository if it is new, and remove the lock files of a git that was killed in it."""
    folder.mkdir(parents=True, exist_ok=True)
    for lock in (*folder.glob(".git/*.lock"), *folder.glob(".git/refs/**/*.lock")):
        remove(lock)
    git = Git(host.runner, folder)
    git.run("init", "--quiet", "--template=")
    for key, value in (
        *_GIT_SETTINGS.items(),
        *((f"remote.{name}.url", url) for name, url in remotes.items()),
    ):
        git.run("config", "--", key, value)
    return git


def keeping_ref(commit: str) -> str:
    """Return the ref that marks a commit as wholly fetched, and that spares later fetches its files."""
    return f"refs/fetched/{commit}"


def fetch_commit(git: Git, commit: str, local: Git, urls: Sequence[str]) -> bool:
    """Get a commit from the user's repository, or else from an address. Return False if none has it."""
    # A killed fetch may leave the commit without its files, but then no ref leads to it.
    unreachable = git.attempt("rev-list", "--max-count=1", commit, "--not", "--glob=refs/fetched")
    if unreachable.code == 0 and not unreachable.text:
        return True
    command, refspec = [*FETCH, "--depth=1", "--"], f"+{commit}:{keeping_ref(commit)}"
    if (
        local.is_repository
        and local.commit(commit)
        and git.attempt(*command, local.folder, refspec).code == 0
    ):
        return True
    for url in urls:
        with suppress(UsageError):
            git.run_with_retries(*command, url, refspec)
            return True
    return False


def check_out(host: Host, git: Git, commit: str, local: Git) -> None:
    """Check out a commit and its submodules, over whatever a killed run or another commit has left.

    `git submodule update` would download each submodule, though the user's checkout has most of them.
    """
    git.run("-c", "submodule.recurse=false", "checkout", "--quiet", "--force", "--detach", commit)
    git.run("clean", "--quiet", "-ffdx")
    for path, submodule_commit, url in _submodules(git):
        users_submodule = replace(local, folder=local.folder / path)
        submodule = Git(host.runner, git.folder / path)
        for lock in submodule.folder.glob(".git/*.lock"):
            remove(lock)
        # A submodule's first checkout writes its index, so one without an index may be half made.
        if not (submodule.folder / ".git/index").exists() or submodule.commit("HEAD") != submodule_commit:
            open_repository(host, submodule.folder, {"origin": url})
            if not fetch_commit(submodule, submodule_commit, users_submodule, [url]):
                raise UsageError(
                    f"The submodule {path} is pinned to {submodule_commit}, which {url} does not have.",
                    f"Fetch that commit into {users_submodule.folder}.",
                )
        check_out(host, submodule, submodule_commit, users_submodule)


def _submodules(git: Git) -> list[_Submodule]:
    """Return the submodules of the commit that is checked out."""
    if not (git.folder / ".gitmodules").is_file():
        return []
    commits = {}
    for entry in git.run("ls-files", "--stage", "-z").split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            description, _, path = entry.partition("\t")
            commits[path] = description.split()[1]
    # git works out relative addresses, and writes them into its settings.
    git.attempt("submodule", "--quiet", "init")
    git.attempt("submodule", "--quiet", "sync")
    paths = _submodule_settings(git, "path", "--file=.gitmodules")
    urls = _submodule_settings(git, "url", "--local")
    remember_urls(*urls.values())
    return [
        _Submodule(path, commits[path], urls[name])
        for name, path in paths.items()
        if path in commits and name in urls
    ]


def _submodule_settings(git: Git, key: str, place: str) -> dict[str, str]:
    """Return one setting of each submodule, by the submodule's name."""
    listing = git.attempt("config", place, "-z", "--get-regexp", rf"^submodule\..*\.{key}$").text
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return {name.removeprefix("submodule.").removesuffix(f".{key}"): value for name, _, value in entries}
