"""Makes a shallow checkout with its submodules, and resumes or updates one that it made."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.files import remove, sha256
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.state import STATE_FOLDER, load_state, save_state

_SETTINGS = {"core.longpaths": "true", "core.autocrlf": "false"}


def _record(tree: Path) -> Path:
    return tree / STATE_FOLDER / "checkout.json"


def check_destination(tree: Path) -> None:
    if (
        tree.exists()
        and not _record(tree).exists()
        and any(path.name != STATE_FOLDER for path in tree.iterdir())
    ):
        raise UsageError(
            f"{tree} exists, and `rockwheel checkout` did not make it.",
            "Choose another folder. A clone of your own needs only `rockwheel build --pytorch-dir`.",
        )


def clone(host: Host, tree: Path, url: str, ref: str) -> str:
    """Returns the commit. The caller holds the tree's lock."""
    git, state = Git(host.runner, tree), load_state(_record(tree))
    save_state(_record(tree), state | {"busy": True})
    if state.get("busy"):
        _drop_locks(tree)
    git.run("init", "--quiet")
    for key, value in _SETTINGS.items():
        git.run("config", key, value)

    host.progress.update(f"fetching {ref}")
    git.run_with_retries("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", url, ref)
    commit, head = git.run("rev-parse", "FETCH_HEAD^{commit}"), git.commit("HEAD")
    # Noted first, so that wherever a kill lands, the next run knows that HEAD is ours.
    ours = {state.get("commit"), state.get("moving_to")}
    resumed = ["--force"] * ("moving_to" in state)
    state |= {"busy": True, "commit": head if head in ours else state.get("commit"), "moving_to": commit}
    save_state(_record(tree), state)
    if head is None:  # a first checkout that was cut short leaves files that git takes for the user's
        if (done := git.attempt("checkout", "--quiet", "--detach", *resumed, commit)).code:
            if "overwritten" in done.complaint:  # nothing was written, so the next run must not force it
                save_state(_record(tree), {})
            raise UsageError(f"{tree} cannot be checked out: {done.complaint}", "Move those files away.")
    elif commit not in (state["commit"], head):
        if head not in ours and git.attempt("symbolic-ref", "--quiet", "HEAD").code:
            raise UsageError(
                f"{tree} has commits on no branch, which would be lost.", "Run `git branch NAME` there."
            )
        _restore(host, tree, state.get("changes", {}))
        if (done := git.attempt("checkout", "--quiet", "--detach", "--no-overwrite-ignore", commit)).code:
            raise UsageError(
                f"{tree} cannot move to {ref}: {done.complaint}", "Commit, stash or move those files."
            )
    state["commit"] = commit
    save_state(_record(tree), state)
    git.run("config", "remote.origin.url", url)

    host.progress.update("fetching submodules")
    local = Path(url).is_dir() or url.startswith("file:")
    settings = {**_SETTINGS, **({"protocol.file.allow": "always"} if local else {})}
    flags = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    update = ["submodule", "update", "--init", "--recursive", "--depth=1", "--jobs=8"]
    git.run("submodule", "sync", "--recursive")
    git.run_with_retries(*flags, *update, repair=lambda: _repair_submodules(git, flags))
    save_state(_record(tree), {"commit": commit, "changes": state.get("changes", {})})
    return commit


def changed_files(host: Host, tree: Path) -> dict[str, str]:
    """The hash of each tracked file that differs from its commit, in submodules too."""
    git = Git(host.runner, tree)
    folders = git.run("submodule", "foreach", "--quiet", "--recursive", "echo $displaypath").splitlines()
    changed = {}
    for folder in (tree, *(tree / name for name in folders)):
        for name in Git(host.runner, folder).run("diff", "--name-only", "-z").split("\0"):
            if (folder / name).is_file():
                changed[(folder / name).relative_to(tree).as_posix()] = sha256(folder / name)
    return changed


def uncommitted_files(host: Host, tree: Path, *pathspecs: str) -> Iterator[str]:
    """What `git status` shows, with the files of an edited submodule in its place. It writes no index."""
    flags = ["--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--", ".", *pathspecs]
    for entry in filter(
        None, Git(host.runner, tree).run("--no-optional-locks", "status", *flags).split("\0")
    ):
        name = entry.split(" ", 8 if entry.startswith("1") else 1)[-1]
        if entry.startswith("1 .M S."):  # a submodule that is at its commit
            yield from (f"{name}/{each}" for each in uncommitted_files(host, tree / name))
        elif not entry.startswith("#"):
            yield name


def our_changes(tree: Path) -> dict[str, str]:
    """The hash of each file as rockwheel left it. An update may undo the tracked ones."""
    return dict(load_state(_record(tree)).get("changes", {}))


def remember_changes(tree: Path, before: dict[str, str], written: Iterable[str]) -> None:
    """`before` is `changed_files` from before the writing. A file that had the user's edits stays theirs."""
    ours = our_changes(tree)
    for name in written:
        if before.get(name) in (None, ours.get(name)) and (tree / name).is_file():
            ours[name] = sha256(tree / name)
    save_state(_record(tree), load_state(_record(tree)) | {"changes": ours})


def _restore(host: Host, tree: Path, changes: dict[str, str]) -> None:
    for name, digest in changed_files(host, tree).items():
        if changes.get(name) == digest:
            Git(host.runner, (tree / name).parent).run("checkout", "--quiet", "--", Path(name).name)


def _drop_locks(tree: Path) -> None:
    for lock in (tree / ".git").rglob("*.lock"):
        remove(lock)


def _repair_submodules(git: Git, flags: Sequence[str]) -> None:
    """git resumes neither a clone that was cut before its first commit, nor one that it never checked out."""
    for folder, subfolders, files in os.walk(git.folder / ".git" / "modules"):
        if not ("hooks" in subfolders or "objects" in subfolders or "HEAD" in files):
            continue
        subfolders[:] = [name for name in subfolders if name == "modules"]
        if "index" in files:
            continue
        worktree = git.attempt("config", "--file", Path(folder, "config"), "core.worktree").text
        fill = [*flags, f"--git-dir={folder}", "reset", "--quiet", "--hard", "HEAD"]
        if not worktree or git.attempt(*fill).code:
            with suppress(OSError):
                if worktree:
                    Path(folder, worktree, ".git").unlink()
            remove(Path(folder))
