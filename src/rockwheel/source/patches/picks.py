"""Turns a commit or a pull request into a patch. It fetches into the cache, never into the user's repository."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask
from rockwheel.formats.sources.diffs import Diff
from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import load_state, save_state

_WEB_PAGE = re.compile(r"(https?://.+?)/(pull/\d+|commit/([0-9a-f]{7,64}))(?:/\w*)?")
_PULL = re.compile(
    r"(?:(?:#|(?:refs/)?(?:pull|pr)/)(\d+)(?:/head)?|(\d{1,6}))(?:=([0-9a-f]{40,64}))?", re.IGNORECASE
)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_FETCH = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "origin")
_BRANCHES = ("refs/heads/main", "refs/heads/master", "refs/heads/release/*")


def parse_pick(text: str) -> tuple[str | None, str]:
    """The remote, if one is named, and the ref."""
    remote, ref = _split(text.strip())
    if ".." in ref:
        raise UsageError(
            f"'{text}' is a range, and a cherry-pick is one commit or pull request.",
            "Repeat --cherry-pick, or write the range with `git format-patch` and pass --patch-dir.",
        )
    if not ref or ref.startswith("-") or (remote or "").startswith("-"):
        raise UsageError(f"'{text}' names no commit.", "Write COMMIT, REMOTE@COMMIT or REMOTE#NUMBER.")
    return remote, ref


def pin_pick(text: str, origin: str, commit_of: Callable[[str, str], str]) -> str:
    """Spelled so that it cannot move. `commit_of` asks a repository where a ref stands."""
    remote, ref = parse_pick(text)
    url, pull = remote if remote and remote != "origin" else origin, _PULL.fullmatch(ref)
    if pull and not pull[3]:
        name = f"pull/{pull[1] or pull[2]}"
        return f"{url}@{name}={commit_of(url, f'{name}/head')}"
    return text if pull or _COMMIT.fullmatch(ref) else f"{url}@{commit_of(url, ref)}"


def load_pick(host: Host, tree: Path, text: str) -> DiffPatch:
    remote, ref = parse_pick(text)
    own = Git(host.runner, tree)
    is_repository = own.head() is not None
    if is_repository and not remote and not _PULL.fullmatch(ref) and own.commit(f"{ref}^"):
        commit = own.commit(ref) or ref
        patch = _diff(own, f"{commit}^", commit)
    else:
        named = own.attempt("remote", "get-url", remote or "origin") if is_repository else None
        if not remote and (named is None or named.code):
            raise UsageError(
                f"{tree} has neither {ref} nor a remote named origin.",
                f"Name the repository: pytorch/pytorch{'' if ref.startswith('#') else '@'}{ref}.",
            )
        url = named.text if named and not named.code else repository_url(remote or "")
        commit, patch = _from_remote(host, url, ref)

    name = mask(text.strip())
    diffs = read_diffs(patch, f"The cherry-pick {name}")
    in_history = is_repository and not own.attempt("merge-base", "--is-ancestor", commit, "HEAD").code
    diff = replace(diffs[0], commit=commit) if diffs else Diff(commit, ())
    return DiffPatch(name, diff, upstream=(name,), in_history=in_history)


def _split(text: str) -> tuple[str | None, str]:
    if page := _WEB_PAGE.fullmatch(text):
        return page[1], page[3] or page[2]
    if pull := re.fullmatch(r"(.+?)@?(#\d+(?:=\w+)?)", text):
        return pull[1], pull[2]
    remote, _, ref = text.rpartition("@")
    return remote or None, ref


def _diff(git: Git, base: str, head: str) -> str:
    done = git.attempt("diff-tree", "--patch", base, head)  # unlike `diff`, it ignores the user's settings
    if done.code:
        raise HostError(f"git cannot show {head}: {done.complaint}", "Check the network and run again.")
    return done.stdout.decode("utf-8", "surrogateescape")


def _from_remote(host: Host, url: str, ref: str) -> tuple[str, str]:
    git = Git(host.runner, host.cache / "picks" / fingerprint(mask(url))[:12])
    record = git.folder / f"{fingerprint(ref)[:12]}.json"
    with host.lock(git.folder / "rockwheel.lock", "the cache of cherry-picks"):
        known = load_state(record)
        if not (known and _COMMIT.fullmatch(ref)):  # a commit never changes; a branch or a pull request may
            host.progress.update(f"fetching {ref}")
            for stale in git.folder.rglob("*.lock"):
                if stale.name != "rockwheel.lock":
                    stale.unlink()
            git.run("init", "--quiet", "--bare")
            git.run("config", "remote.origin.url", url)
            try:
                base, head = _fetch(host, git, ref)
                known = {"commit": head, "diff": _diff(git, base, head)}
                save_state(record, known)
            except HostError as error:
                if not known:
                    raise
                host.progress.warn(
                    f"{error.message}\nUsing {ref} as last fetched, at {known['commit'][:12]}."
                )
    return known["commit"], known["diff"]


def _fetch(host: Host, git: Git, ref: str) -> tuple[str, str]:
    """The commits between which the change lies. Trees and files arrive later, as the diff needs them."""
    if pull := _PULL.fullmatch(ref):
        return _fetch_pull(host, git, pull[1] or pull[2], pull[3])
    if _COMMIT.fullmatch(ref) and len(ref) < 40:  # a server resolves no abbreviation
        git.run_with_retries(*_FETCH, "+refs/heads/*:refs/heads/*")
        head = git.commit(ref)
    else:
        git.run_with_retries(*_FETCH, ref)
        head = git.commit("FETCH_HEAD")
    if not (head and git.commit(f"{head}^")):
        raise UsageError(f"The remote has no commit {ref} with a parent.", "Give the commit's full hash.")
    return f"{head}^", head


def _fetch_pull(host: Host, git: Git, number: str, pinned: str | None) -> tuple[str, str]:
    tip, merge = f"refs/pull/{number}/head", f"refs/pull/{number}/merge"
    listing = git.run_with_retries("ls-remote", "origin", tip, merge, *_BRANCHES)
    refs = {name: commit for commit, name in map(str.split, listing.splitlines())}
    if tip not in refs:
        raise UsageError(f"The remote has no pull request {number}.", "Check the number and the repository.")
    git.run_with_retries(*_FETCH, *(f"+{name}:{name}" for name in refs))
    head = refs.pop(tip)
    if pinned and pinned != head:
        git.run_with_retries(*_FETCH, head := pinned)
    # An open pull request has a trial merge, whose first parent is the branch that it aims at.
    aims = [f"{refs[merge]}^"] if merge in refs else list(refs.values())
    if not aims:
        git.run_with_retries(*_FETCH, "+HEAD:refs/default")
        aims = ["refs/default"]
    base = git.run("merge-base", head, *aims)
    if base == head:
        merges = git.run("rev-list", "--merges", "--ancestry-path", *aims, f"^{head}").split()
        base = git.run("merge-base", head, f"{merges[-1]}^") if merges else head
    if base == head:
        host.progress.warn(f"Pull request {number} was fast-forwarded, so only its last commit is picked.")
        base = f"{head}^"
    return base, head
