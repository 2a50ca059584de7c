"""Turns a `--cherry-pick`, which names a commit or a pull request, into a patch.

What must be fetched goes into rockwheel's cache, never into the user's repository.
"""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import remember_urls, without_credentials
from rockwheel.formats.sources.diffs import Diff
from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import load_state, save_state

_WEB_PAGE = re.compile(
    r"(?P<repository>https?://.+?)/(?:(?P<pull>pull/\d+)|commit/(?P<commit>[0-9a-f]{7,64}))(?:/\w*)?"
)
_REMOTE_AND_NUMBER = re.compile(r"(?P<remote>.+?)@?(?P<ref>#\d+(?:=\w+)?)")
# This matches `#7`, `pull/7`, `pr/7`, `refs/pull/7/head` and a bare `7`, each with an optional `=HASH`.
_PULL_REQUEST = re.compile(
    r"(?:(?:#|(?:refs/)?(?:pull|pr)/)(?P<number>\d+)(?:/head)?|(?P<bare_number>\d{1,6}))"
    r"(?:=(?P<pinned_commit>[0-9a-f]{40,64}))?",
    re.IGNORECASE,
)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_FULL_HASH_LENGTH = 40
# This fetches commits only. Their trees and files arrive later, when the diff needs them.
_FETCH = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "origin")
_LIKELY_TARGET_BRANCHES = ("refs/heads/main", "refs/heads/master", "refs/heads/release/*")
_CACHE_LOCK = "rockwheel.lock"


class Pick(NamedTuple):
    """Holds the two parts of a `--cherry-pick`. Without a remote, it means the tree's own repository."""

    remote: str | None
    ref: str


@dataclass(frozen=True)
class _PullRequest:
    """Names a pull request, and perhaps the commit at which to take it."""

    number: str
    pinned_commit: str | None


@dataclass(frozen=True)
class _Change:
    """Holds a pick's last commit, and the text of its whole diff."""

    commit: str
    diff: str


def parse_pick(text: str) -> Pick:
    """Split a `--cherry-pick` into its remote and its ref, and refuse one that cannot name a single change."""
    pick = _split_pick(text.strip())
    if ".." in pick.ref:
        raise UsageError(
            f"'{text}' is a range, and a cherry-pick is one commit or pull request.",
            "Repeat --cherry-pick, or write the range with `git format-patch` and pass --patch-dir.",
        )
    if not pick.ref or pick.ref.startswith("-") or (pick.remote or "").startswith("-"):
        raise UsageError(f"'{text}' names no commit.", "Write COMMIT, REMOTE@COMMIT or REMOTE#NUMBER.")
    return pick


def pin_pick(text: str, origin: str, commit_of: Callable[[str, str], str]) -> str:
    """Return a spelling of the pick that always means the same change, even after its branch has moved.

    `origin` is the URL of the tree's repository, and `commit_of(url, ref)` looks up where a ref stands.
    """
    remote, ref = parse_pick(text)
    url = remote if remote and remote != "origin" else origin
    pull_request = parse_pull_request(ref)
    if pull_request and not pull_request.pinned_commit:
        name = f"pull/{pull_request.number}"
        return f"{url}@{name}={commit_of(url, name + '/head')}"
    if pull_request or _COMMIT.fullmatch(ref):
        return text
    return f"{url}@{commit_of(url, ref)}"


def load_pick(host: Host, tree: Path, text: str) -> DiffPatch:
    """Return the pick as a patch, from the tree's own repository if that has it, and otherwise from a remote."""
    pick = parse_pick(text)
    git = Git(host.runner, tree)
    repository = git if git.head() else None
    change = _read_local_commit(repository, pick) if repository else None
    if change is None:
        change = _fetch_through_cache(host, _remote_url(tree, repository, pick), pick.ref)

    name = text.strip()
    if pick.remote:  # The name is stored in the record of patches.
        name = name.replace(pick.remote, without_credentials(pick.remote))
    diffs = read_diffs(change.diff, f"The cherry-pick {name}")
    diff = replace(diffs[0], commit=change.commit) if diffs else Diff(change.commit, ())
    in_history = (
        bool(repository) and git.attempt("merge-base", "--is-ancestor", change.commit, "HEAD").code == 0
    )
    return DiffPatch(name, diff, upstream=(name,), in_history=in_history)


def _split_pick(text: str) -> Pick:
    """Read a web page's address, `REMOTE#NUMBER`, `REMOTE@REF` or a bare ref."""
    if page := _WEB_PAGE.fullmatch(text):
        return Pick(page["repository"], page["commit"] or page["pull"])
    if numbered := _REMOTE_AND_NUMBER.fullmatch(text):
        return Pick(numbered["remote"], numbered["ref"])
    remote, _, ref = text.rpartition("@")
    return Pick(remote or None, ref)


def parse_pull_request(ref: str) -> _PullRequest | None:
    match = _PULL_REQUEST.fullmatch(ref)
    return _PullRequest(match["number"] or match["bare_number"], match["pinned_commit"]) if match else None


def _read_local_commit(git: Git, pick: Pick) -> _Change | None:
    """Return the change if the pick names no remote, and the repository has both its commit and the parent."""
    if pick.remote or parse_pull_request(pick.ref) or not git.commit(f"{pick.ref}^"):
        return None
    commit = git.commit(pick.ref) or pick.ref
    return _change_between(git, f"{commit}^", commit)


def _remote_url(tree: Path, repository: Git | None, pick: Pick) -> str:
    """Return the URL to fetch from. A remote of the tree's repository, `origin` by default, is looked up there."""
    if repository:
        completed = repository.attempt("remote", "get-url", pick.remote or "origin")
        if completed.code == 0:
            return completed.text
    if pick.remote:
        return repository_url(pick.remote)
    separator = "" if pick.ref.startswith("#") else "@"
    raise UsageError(
        f"{tree} has neither {pick.ref} nor a remote named origin.",
        f"Name the repository, as in OWNER/NAME{separator}{pick.ref}.",
    )


def _change_between(git: Git, base: str, head: str) -> _Change:
    """Return the diff from `base` to `head`."""
    # Unlike `diff`, this command ignores the user's settings.
    completed = git.attempt("diff-tree", "--patch", base, head)
    if completed.code:
        raise HostError(f"git cannot show {head}: {completed.complaint}", "Check the network and run again.")
    return _Change(head, completed.stdout.decode("utf-8", "surrogateescape"))


def _fetch_through_cache(host: Host, url: str, ref: str) -> _Change:
    """Return a remote's change. A commit is fetched only once; a ref that can move is fetched every time.

    If the network fails, the version that was last fetched is used, with a warning.
    """
    remember_urls(url)
    git = Git(host.runner, host.cache / "picks" / fingerprint(without_credentials(url))[:12])
    cache_file = git.folder / f"{fingerprint(ref)[:12]}.json"
    with host.lock(git.folder / _CACHE_LOCK, "the cache of cherry-picks"):
        stored = load_state(cache_file)
        cached = _Change(stored["commit"], stored["diff"]) if {"commit", "diff"} <= stored.keys() else None
        if cached and _COMMIT.fullmatch(ref):
            return cached
        host.progress.update(f"fetching {ref}")
        _open_cache_repository(git, url)
        try:
            pull_request = parse_pull_request(ref)
            change = _fetch_pull_request(host, git, pull_request) if pull_request else _fetch_commit(git, ref)
        except HostError as error:
            if not cached:
                raise
            host.progress.warn(f"{error.message}\n{ref} is used as last fetched, at {cached.commit[:12]}.")
            return cached
        save_state(cache_file, asdict(change))
        return change


def _open_cache_repository(git: Git, url: str) -> None:
    """Create the bare repository if it is new, and remove the lock files of a git that was killed in it."""
    for lock in git.folder.rglob("*.lock"):
        if lock.name != _CACHE_LOCK:
            lock.unlink()
    git.run("init", "--quiet", "--bare")
    git.run("config", "remote.origin.url", url)


def _fetch_commit(git: Git, ref: str) -> _Change:
    """Fetch the commit that a hash, a branch or a tag names, and return its difference from its parent."""
    if _COMMIT.fullmatch(ref) and len(ref) < _FULL_HASH_LENGTH:  # A server resolves no abbreviated hash.
        git.run_with_retries(*_FETCH, "+refs/heads/*:refs/heads/*")
        commit = git.commit(ref)
    else:
        git.run_with_retries(*_FETCH, ref)
        commit = git.commit("FETCH_HEAD")
    if not (commit and git.commit(f"{commit}^")):
        raise UsageError(f"The remote has no commit {ref} with a parent.", "Give the commit's full hash.")
    return _change_between(git, f"{commit}^", commit)


def _fetch_pull_request(host: Host, git: Git, pull_request: _PullRequest) -> _Change:
    """Fetch a pull request, and return all that it changes since it forked from the branch that it targets."""
    number = pull_request.number
    head_ref, merge_ref = f"refs/pull/{number}/head", f"refs/pull/{number}/merge"
    listing = git.run_with_retries("ls-remote", "origin", head_ref, merge_ref, *_LIKELY_TARGET_BRANCHES)
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    if head_ref not in commits:
        raise UsageError(f"The remote has no pull request {number}.", "Check the number and the repository.")
    git.run_with_retries(*_FETCH, *(f"+{name}:{name}" for name in commits))
    head = commits.pop(head_ref)
    if pull_request.pinned_commit and pull_request.pinned_commit != head:
        head = pull_request.pinned_commit
        git.run_with_retries(*_FETCH, head)

    if merge_ref in commits:  # An open pull request has a trial merge, whose first parent is the target.
        targets = [f"{commits[merge_ref]}^"]
    elif commits:
        targets = list(commits.values())
    else:
        git.run_with_retries(*_FETCH, "+HEAD:refs/default")
        targets = ["refs/default"]
    base = _fork_point(git, head, targets)
    if base == head:
        host.progress.warn(f"Pull request {number} was fast-forwarded, so only its last commit is picked.")
        base = f"{head}^"
    return _change_between(git, base, head)


def _fork_point(git: Git, head: str, targets: list[str]) -> str:
    """Return the commit at which `head` forked from the targets, or `head` itself if they fast-forwarded to it."""
    base = git.run("merge-base", head, *targets)
    if base != head:
        return base
    # The targets contain `head` already. The oldest merge since then shows the branch as it was before.
    merges = git.run("rev-list", "--merges", "--ancestry-path", *targets, f"^{head}").split()
    return git.run("merge-base", head, f"{merges[-1]}^") if merges else head
