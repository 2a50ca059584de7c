"""Gets the recorded commit and its cherry-picks into a clone of rockwheel's own. The user's clone is only read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rockwheel.build.recording.missing import MissingInput, refusal
from rockwheel.build.recording.public import is_fetchable
from rockwheel.core.errors import RockwheelError
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.source.clone import clone
from rockwheel.source.patches.picks import parse_pick
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host


def check_out_source(host: Host, record: BuildRecord, local: Path | None, folder: Path, flag: str) -> Path:
    """Return a tree with the recorded source, cloned into `folder` from the `local` tree or from the network.

    `flag` is the one by which the user names a local tree. A tree that had no commit can only be taken as it is.
    """
    commit, repository = record.source.commit, record.source.repository
    if commit is None:
        if local:
            return local
        message = (
            f"source: {record.project} was built from a folder that had no commit, so nothing can fetch it."
        )
        raise refusal(
            [MissingInput("tree", "content", message, f"Name that folder with {flag}.")], fatal=True
        )

    fix = f"Name a clone that has this commit with {flag}."
    if local and _has_commit(host, local, commit):
        address, host = str(local.resolve()), _with_local_submodules(host, local)
    elif repository and is_fetchable(repository):
        address = repository
    else:
        places = f"{local} does not have it, and " if local else ""
        message = f"commit {commit}: {places}the record names no repository that can be fetched."
        raise refusal([MissingInput("commit", "", message, fix)], fatal=True)
    host.progress.note(f"{record.project}: {address} at {commit}")
    tree = folder / (record.project + ("-crlf" if record.source.crlf else ""))
    try:
        clone(host, tree, address, commit, crlf=record.source.crlf)
    except RockwheelError as error:
        message = f"commit {commit}: it cannot be checked out from {address}. {error.message}"
        raise refusal([MissingInput("commit", "", message, f"{error.fix} {fix}")], fatal=True) from error
    return tree


def _has_commit(host: Host, tree: Path, commit: str) -> bool:
    git = Git(host.runner, tree)
    return git.is_repository and git.commit(commit) is not None


def _with_local_submodules(host: Host, tree: Path) -> Host:
    """Return a host whose git takes each submodule from this checkout, and not from the network."""
    first = int(host.variable("GIT_CONFIG_COUNT") or 0)
    # git takes the longest matching prefix, so the first rule guards the tree's own path.
    rewrites = [(str(tree.resolve()), tree.resolve()), *_submodule_rewrites(host, tree.resolve())]
    variables = {"GIT_CONFIG_COUNT": str(first + len(rewrites))}
    for number, (address, submodule) in enumerate(rewrites, first):
        variables[f"GIT_CONFIG_KEY_{number}"] = f"url.{submodule.as_posix()}.insteadOf"
        variables[f"GIT_CONFIG_VALUE_{number}"] = address
    return host.with_variables(variables)


def _submodule_rewrites(host: Host, tree: Path) -> Iterator[tuple[str, Path]]:
    """Yield the address and the folder of each submodule that is checked out, at any depth."""
    if not (tree / ".gitmodules").is_file():
        return
    listing = Git(host.runner, tree).attempt("config", "--null", "--file", ".gitmodules", "--list").text
    values = {key: value for key, _, value in (entry.partition("\n") for entry in listing.split("\0"))}
    for key, address in values.items():
        path = values.get(key.removesuffix(".url") + ".path")
        if key.endswith(".url") and path and (tree / path / ".git").exists():
            is_relative = address.startswith(("./", "../"))
            yield ((tree / address).resolve().as_posix() if is_relative else address), tree / path
            yield from _submodule_rewrites(host, tree / path)


def fetch_picks(
    host: Host, record: BuildRecord, tree: Path, local: Path | None, users: Sequence[str]
) -> list[str]:
    """Return a --cherry-pick for each recorded one that can be had. `users` has the user's own, as places to look."""
    users_remotes = [repository_url(pick.remote) for pick in map(parse_pick, users) if pick.remote]
    picks = []
    for patch in record.patches:
        if not (patch.commit and patch.status == "applied"):
            continue
        places = list(users_remotes)
        if local and patch.pull_request is None and _has_commit(host, local, patch.commit):
            places.insert(0, str(local.resolve()))
        places += [url for url in (patch.repository, record.source.repository) if url and is_fetchable(url)]
        if local and (origin := Git(host.runner, local).attempt("remote", "get-url", "origin").text):
            places.append(origin)
        if patch.pull_request is None and tree != local:
            if _fetch_into_clone(host, tree, patch.commit, places):
                picks.append(patch.commit)
        elif places:
            ref = patch.commit if patch.pull_request is None else f"pull/{patch.pull_request}={patch.commit}"
            host.progress.note(f"cherry-pick: {places[0]} at {ref}")
            picks.append(f"{places[0]}@{ref}")
    return picks


def _fetch_into_clone(host: Host, tree: Path, commit: str, places: Sequence[str]) -> bool:
    """Fetch a commit and its parent from the first place that has them, and return whether one did."""
    git = Git(host.runner, tree)
    for address in dict.fromkeys(places):
        if git.commit(f"{commit}^"):
            break
        host.progress.note(f"cherry-pick: {address} at {commit}")
        git.attempt(
            "fetch", "--quiet", "--depth=2", "--no-tags", "--no-recurse-submodules", "--", address, commit
        )
    return git.commit(f"{commit}^") is not None
