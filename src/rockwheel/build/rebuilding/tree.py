"""Gets the recorded commit and its cherry-picks into a clone of rockwheel's own. The user's clone is only read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rockwheel.build.recording.missing import MissingInput, refusal
from rockwheel.build.recording.public import is_fetchable
from rockwheel.config.extensions import read_extensions
from rockwheel.config.merge import flag_of
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError
from rockwheel.formats.wheels.build_record import BuildRecord, RecordedPatch
from rockwheel.source.clone import clone
from rockwheel.source.patches.picks import parse_pick
from rockwheel.system.files import sha256
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host


def find_local_tree(
    host: Host, record: BuildRecord, recipe: Recipe | None, user_settings: Settings
) -> Path | None:
    """Return the tree or the sdist that the user names for the recorded project. A --project has no `recipe`."""
    if recipe is None:
        return _find_project(host, record, user_settings.project)
    from_flag: Path | None = getattr(user_settings, recipe.tree_setting) if recipe.tree_setting else None
    if from_flag or recipe.source:
        return from_flag or recipe.source
    root = user_settings.root_checkout_dir
    if root and recipe.folder and (root / recipe.folder).is_dir():
        return root / recipe.folder
    return None


def _find_project(host: Host, record: BuildRecord, projects: Sequence[Path]) -> Path | None:
    """Return the value of --project that has the recorded commit or sdist, or else the project's name."""
    source = record.source
    for path in projects:
        if source.commit:
            is_match = _has_commit(host, path, source.commit)
        elif source.sdist_sha256:
            is_match = path.is_file() and sha256(path) == source.sdist_sha256
        else:
            (extension,) = read_extensions(Settings(project=(path,)), host)
            is_match = extension.recipe.name == record.project
        if is_match:
            return path
    return None


def check_out_source(
    host: Host, record: BuildRecord, recipe: Recipe | None, local_tree: Path | None, folder: Path
) -> Path:
    """Return a tree with the recorded source, cloned into `folder` from the user's tree or from the network.

    A tree that had no commit, or an sdist, can only be taken as it is.
    """
    commit, repository = record.source.commit, record.source.repository
    if commit is None:
        if local_tree is None:
            raise refusal([_missing_tree(record, recipe)], fatal=True)
        return local_tree

    fix = f"Name a clone that has this commit with {_tree_flag(recipe)}."
    if local_tree and _has_commit(host, local_tree, commit):
        address = str(local_tree.resolve())
        host = _with_local_submodules(host, local_tree)
    elif repository and is_fetchable(repository):
        address = repository
    else:
        local_fault = f"{local_tree} does not have it, and " if local_tree else ""
        message = f"commit {commit}: {local_fault}the record names no repository that can be fetched."
        raise refusal([MissingInput("commit", "", message, fix)], fatal=True)
    host.progress.note(f"{record.project}: {address} at {commit}")
    tree = folder / ("crlf" if record.source.crlf else "src") / record.project
    try:
        clone(host, tree, address, commit, crlf=record.source.crlf)
    except RockwheelError as error:
        message = f"commit {commit}: it cannot be checked out from {address}. {error.message}"
        raise refusal([MissingInput("commit", "", message, f"{error.fix} {fix}")], fatal=True) from error
    return tree


def _missing_tree(record: BuildRecord, recipe: Recipe | None) -> MissingInput:
    """Describe a source that has no commit, and that the user has not named."""
    source = record.source
    if source.sdist_sha256:
        message = (
            f"sdist: {record.project} was built from {source.sdist}, with the SHA-256 {source.sdist_sha256}."
        )
        return MissingInput("tree", "sdist", message, "Name that file with --project.")
    message = f"source: {record.project} was built from a folder that had no commit, so nothing can fetch it."
    return MissingInput("tree", "content", message, f"Name that folder with {_tree_flag(recipe)}.")


def _tree_flag(recipe: Recipe | None) -> str:
    """Return the way in which a user names the project's tree."""
    if recipe is None:
        return "--project"
    return flag_of(recipe.tree_setting) if recipe.tree_setting else "`source` in its recipe"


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
    values = {}
    for entry in listing.split("\0"):
        key, _, value = entry.partition("\n")
        values[key] = value
    for key, address in values.items():
        path = values.get(key.removesuffix(".url") + ".path")
        if key.endswith(".url") and path and (tree / path / ".git").exists():
            # git resolves a relative address against the clone's origin, which is `tree`.
            if address.startswith(("./", "../")):
                address = (tree / address).resolve().as_posix()
            yield address, tree / path
            yield from _submodule_rewrites(host, tree / path)


def fetch_picks(
    host: Host, record: BuildRecord, tree: Path, local_tree: Path | None, user_picks: Sequence[str]
) -> list[str]:
    """Return a --cherry-pick for each recorded one that can be had. The user's own only say where to look."""
    user_remotes = [repository_url(pick.remote) for pick in map(parse_pick, user_picks) if pick.remote]
    is_our_clone = tree != local_tree
    picks = []
    for patch in record.patches:
        if patch.commit is None or patch.status != "applied":
            continue
        addresses = _places_of_pick(host, record, patch, local_tree, user_remotes)
        if patch.pull_request is None and is_our_clone:
            if _fetch_into_clone(host, tree, patch.commit, addresses):
                picks.append(patch.commit)
        elif addresses:
            ref = patch.commit if patch.pull_request is None else f"pull/{patch.pull_request}={patch.commit}"
            host.progress.note(f"cherry-pick: {addresses[0]} at {ref}")
            picks.append(f"{addresses[0]}@{ref}")
    return picks


def _places_of_pick(
    host: Host,
    record: BuildRecord,
    patch: RecordedPatch,
    local_tree: Path | None,
    user_remotes: Sequence[str],
) -> list[str]:
    """Return the repositories that may have a pick, with the user's own first."""
    assert patch.commit
    addresses = []
    if local_tree and patch.pull_request is None and _has_commit(host, local_tree, patch.commit):
        addresses.append(str(local_tree.resolve()))
    addresses += user_remotes
    addresses += [url for url in (patch.repository, record.source.repository) if url and is_fetchable(url)]
    if local_tree and Git(host.runner, local_tree).is_repository:
        addresses.append(Git(host.runner, local_tree).attempt("remote", "get-url", "origin").text)
    return [address for address in dict.fromkeys(addresses) if address]


def _fetch_into_clone(host: Host, tree: Path, commit: str, addresses: Sequence[str]) -> bool:
    """Fetch a commit and its parent from the first place that has them, and return whether one did."""
    git = Git(host.runner, tree)
    for address in addresses:
        if git.commit(f"{commit}^"):
            break
        host.progress.note(f"cherry-pick: {address} at {commit}")
        git.attempt(
            "fetch", "--quiet", "--depth=2", "--no-tags", "--no-recurse-submodules", "--", address, commit
        )
    return git.commit(f"{commit}^") is not None
