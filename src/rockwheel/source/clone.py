"""Makes a shallow clone with its submodules, and resumes one that it made or moves it to another ref."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from rockwheel.core.errors import RockwheelError, UsageError
from rockwheel.source.leftovers import left_by_checkout
from rockwheel.source.patch_set import lock_tree
from rockwheel.system.files import remove
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.state import STATE_FOLDER, load_state, save_state


class _CloneRecord(BaseModel):
    """Marks a tree as made by `checkout`, and tells the next run how far a killed one got."""

    # Further keys are kept, since `leftovers` reads one of them.
    model_config = ConfigDict(extra="allow", defer_build=True)

    commit: str | None = None
    """rockwheel last checked out this commit. Any other detached HEAD holds the user's work."""
    moving_to: str | None = None
    """A run began to check out this commit, and did not finish."""
    busy: bool = False
    """A run started git and did not finish, so git's lock files may be stale."""

    @classmethod
    def load(cls, tree: Path) -> "_CloneRecord":
        """Return the tree's record, or an empty one if it is absent or damaged."""
        try:
            return cls.model_validate(load_state(_record_path(tree)))
        except ValidationError:
            return cls()

    def save(self, tree: Path) -> None:
        save_state(_record_path(tree), self.model_dump(exclude_defaults=True))


def _record_path(tree: Path) -> Path:
    return tree / STATE_FOLDER / "checkout.json"


def clone(host: Host, tree: Path, url: str, ref: str, *, crlf: bool = False) -> str:
    """Check out `ref` of the repository in `tree`, with its submodules, and return the commit.

    The user's edits are never overwritten. If the very first fetch fails, no folder is left behind that a
    build could take for a source tree. With `crlf`, text files get Windows' line ends.
    """
    settings = {"core.longpaths": "true", "core.autocrlf": "true" if crlf else "false"}
    _refuse_foreign_folder(tree)
    git = Git(host.runner, tree)
    is_new = not _has_files(tree, besides=(STATE_FOLDER,))
    try:
        with lock_tree(host, tree):
            record = _CloneRecord.load(tree)
            _open_repository(git, record, settings)
            host.progress.update(f"fetching {ref}")
            git.run_with_retries(
                "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", url, ref
            )
            commit = git.run("rev-parse", "FETCH_HEAD^{commit}")
            _move_to(git, record, commit, ref)
            git.run("config", "remote.origin.url", url)
            host.progress.update("fetching submodules")
            _update_submodules(git, url, settings)
            record.busy, record.moving_to = False, None
            record.save(tree)
    except RockwheelError:
        if is_new and not _has_files(tree, besides=(STATE_FOLDER, ".git")):
            remove(tree)
        raise
    return commit


def _has_files(tree: Path, besides: Sequence[str]) -> bool:
    """Return whether the folder exists and holds anything but the entries named in `besides`."""
    return tree.is_dir() and any(path.name not in besides for path in tree.iterdir())


def _refuse_foreign_folder(tree: Path) -> None:
    """Raise UsageError unless the folder is absent, empty, or a clone that `checkout` made."""
    if tree.is_file() or (_has_files(tree, besides=(STATE_FOLDER,)) and not _record_path(tree).exists()):
        raise UsageError(
            f"{tree} exists, and `rockwheel checkout` did not make it.",
            "Choose another folder. A clone of your own needs no checkout: give it to `rockwheel build`.",
        )


def _open_repository(git: Git, record: _CloneRecord, settings: Mapping[str, str]) -> None:
    """Create the repository if it is new, and remove the lock files of a git that was killed in it."""
    if record.busy:
        for lock in (git.folder / ".git").rglob("*.lock"):
            remove(lock)
    record.busy = True
    record.save(git.folder)
    git.run("init", "--quiet")
    for key, value in settings.items():
        git.run("config", key, value)


def _move_to(git: Git, record: _CloneRecord, commit: str, ref: str) -> None:
    """Check out the commit, unless the tree is there already or the user has built on it since."""
    head = git.commit("HEAD")
    was_interrupted = record.moving_to is not None
    head_is_from_checkout = head in (record.commit, record.moving_to)
    if head_is_from_checkout:
        record.commit = head
    # This is saved first, so that after a kill the next run recognises HEAD at either commit.
    record.moving_to = commit
    record.save(git.folder)

    if head is None:
        _check_out_first_commit(git, commit, overwrite=was_interrupted)
    elif commit not in (record.commit, head):
        is_detached = git.attempt("symbolic-ref", "--quiet", "HEAD").code != 0
        if is_detached and not head_is_from_checkout:
            raise UsageError(
                f"{git.folder} has commits on no branch, which a move to {ref} would lose.",
                "Run `git switch -c NAME` there to keep them on a branch, and run the command again.",
            )
        _undo_leftovers(git)
        completed = git.attempt("checkout", "--quiet", "--detach", "--no-overwrite-ignore", commit)
        if completed.code:
            raise UsageError(
                f"{git.folder} cannot move to {ref}: {completed.complaint}",
                "Commit, stash or move those files.",
            )
    record.commit = commit
    record.save(git.folder)


def _check_out_first_commit(git: Git, commit: str, *, overwrite: bool) -> None:
    """Fill a new repository. `overwrite` replaces the files of an interrupted try, which git takes for the user's."""
    flags = ["--force"] if overwrite else []
    completed = git.attempt("checkout", "--quiet", "--detach", *flags, commit)
    if completed.code:
        if "overwritten" in completed.complaint:  # git wrote nothing, so the next run must not overwrite.
            _CloneRecord().save(git.folder)
        raise UsageError(
            f"{git.folder} cannot be checked out: {completed.complaint}", "Move those files away."
        )


def _undo_leftovers(git: Git) -> None:
    """Undo the patches and the hipify run of rockwheel 0.1, which would block a move or be stale after it."""
    leftovers = left_by_checkout(git.folder)
    if not leftovers:
        return
    tracked = set(git.run("ls-files", "--recurse-submodules", "-z").split("\0"))
    for name in leftovers - tracked:
        remove(git.folder / name)
    files_by_folder = defaultdict(list)
    for name in leftovers & tracked:
        folder, file = posixpath.split(name)
        files_by_folder[folder].append(file)
    for folder, files in files_by_folder.items():  # The folder may belong to a submodule.
        Git(git.runner, git.folder / folder).run("checkout", "--quiet", "--", *files)


def _update_submodules(git: Git, url: str, settings: Mapping[str, str]) -> None:
    """Fetch and check out every submodule, at any depth, without its history."""
    if Path(url).is_dir() or url.startswith("file:"):
        settings = {**settings, "protocol.file.allow": "always"}
    flags = []
    for key, value in settings.items():
        flags += ["-c", f"{key}={value}"]
    update = ["submodule", "update", "--init", "--recursive", "--depth=1", "--jobs=8"]
    git.run("submodule", "sync", "--recursive")
    git.run_with_retries(*flags, *update, repair=lambda: _repair_submodules(git, flags))


def _repair_submodules(git: Git, flags: Sequence[str]) -> None:
    """Finish or remove each submodule that was cloned but never checked out, since git does not resume one."""
    for folder, subfolders, files in os.walk(git.folder / ".git" / "modules"):
        is_git_folder = "hooks" in subfolders or "objects" in subfolders or "HEAD" in files
        if not is_git_folder:
            continue
        subfolders[:] = [name for name in subfolders if name == "modules"]
        if "index" in files:  # It has been checked out.
            continue
        worktree = git.attempt("config", "--file", Path(folder, "config"), "core.worktree").text
        if worktree:
            if git.attempt(*flags, f"--git-dir={folder}", "reset", "--quiet", "--hard", "HEAD").code == 0:
                continue
            with suppress(OSError):
                Path(folder, worktree, ".git").unlink()
        remove(Path(folder))
