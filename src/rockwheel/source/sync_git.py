"""Asks git about a checkout, and gives the checkout's copy what a build expects to find in `.git`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rockwheel.system.files import remove, write_if_changed
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.process import decode
from rockwheel.system.snapshot import GIT_EXCLUDE_FILE

_IGNORE_RULE = re.compile(rb"^[^#\s]", re.MULTILINE)
_SPECIAL_IN_IGNORE_RULE = re.compile(r"[\\*?\[ ]")


def mirror_commit(host: Host, checkout: Path, copy: Path, commit: str | None) -> None:
    """Make git name the checkout's commit in the copy too, since PyTorch's build asks for it.

    The copy gets a repository that only borrows the checkout's objects.
    """
    repository = copy / ".git"
    # On any other branch, triton would start its version's label with the commit's hash, which has no order.
    branch = "refs/heads/release"
    head, branch_file = repository / "HEAD", repository / branch
    if not commit:
        if head.exists():
            remove(repository)
        return
    commit_line = f"{commit}\n".encode()
    if branch_file.is_file() and branch_file.read_bytes() == commit_line:
        return
    objects = checkout / Git(host.runner, checkout).run("rev-parse", "--git-common-dir") / "objects"
    write_if_changed(repository / "objects/info/alternates", f"{objects.as_posix()}\n".encode())
    write_if_changed(repository / "shallow", commit_line)
    write_if_changed(head, f"ref: {branch}\n".encode())
    write_if_changed(branch_file, commit_line)


def private_ignore_rules(host: Host, checkout: Path, excluded: Iterable[str]) -> bytes | None:
    """Return the `.git/info/exclude` that keeps the user's privately ignored files out of the wheel.

    A backend reads only that file and `.gitignore`. git also reads the user's global ignore file and, in a
    linked worktree, the main repository's rules. Those patterns could match files of the project, so the
    untracked files that they match are added by name. Return None if the user has no such rules.
    """
    git = Git(host.runner, checkout)
    rule_files = [
        file
        for file in (_global_ignore_file(git), checkout / git.run("rev-parse", "--git-path", "info/exclude"))
        if file.is_file() and _IGNORE_RULE.search(file.read_bytes())
    ]
    if not rule_files:
        return None
    options = [f"--exclude-from={file}" for file in rule_files]
    listing = git.run("ls-files", "-z", "--others", "--ignored", *options, *_all_but(excluded))

    own_file = checkout / GIT_EXCLUDE_FILE
    rules = [own_file.read_text(encoding="utf-8-sig", errors="replace")] if own_file.is_file() else []
    for name in listing.split("\0"):
        if name and "__pycache__/" not in name:
            rules.append("/" + _SPECIAL_IN_IGNORE_RULE.sub(r"\\\g<0>", name))
    return "\n".join(rules).encode(errors="replace")


def _global_ignore_file(git: Git) -> Path:
    """Return the file that `core.excludesFile` names, or else the one that git reads by default."""
    configured = git.attempt("config", "--path", "core.excludesFile")
    if configured.code == 0:
        return git.folder / configured.text
    variables = git.runner.environment
    home = variables.get("HOME") or os.path.expanduser("~")  # noqa: PTH111 - Path.home() can raise.
    return Path(variables.get("XDG_CONFIG_HOME") or Path(home, ".config"), "git", "ignore")


@dataclass(frozen=True)
class GitStatus:
    """Lists the paths in which a checkout differs from its commit."""

    edited: list[str]
    """These files or submodules are tracked, and have been changed, added or deleted."""
    new: list[str]
    """These files are neither tracked nor ignored."""


def git_status(host: Host, checkout: Path, foreign_folders: Iterable[Path]) -> GitStatus | None:
    """Return what has changed outside `foreign_folders`, or None if git cannot tell."""
    status = Git(host.runner, checkout).attempt(
        "--no-optional-locks",  # Without this, git would write its index into the checkout.
        *("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"),
        *_all_but(inside(checkout, foreign_folders)),
    )
    if status.code:
        return None
    # An entry is two letters of status, a space and the path. The first letter may be a space too.
    entries = [entry for entry in decode(status.stdout).split("\0") if entry]
    return GitStatus(
        edited=sorted(entry[3:] for entry in entries if not entry.startswith("??")),
        new=sorted(entry[3:] for entry in entries if entry.startswith("??")),
    )


def tracked_files(host: Host, checkout: Path, folder: str = ".") -> set[str] | None:
    """Return the files that git tracks in a folder, submodules included, or None if git cannot tell."""
    git = Git(host.runner, checkout)
    if not ((checkout / ".git").exists() and git.installed):
        return None
    listing = git.attempt("ls-files", "-z", "--recurse-submodules", "--", folder)
    return set(listing.text.split("\0")) - {""} if listing.code == 0 else None


def inside(checkout: Path, folders: Iterable[Path]) -> list[str]:
    """Return the relative paths of those folders that lie inside the checkout."""
    top = checkout.resolve()
    resolved = [folder.resolve() for folder in folders]
    return [folder.relative_to(top).as_posix() for folder in resolved if top in folder.parents]


def _all_but(names: Iterable[str]) -> list[str]:
    """Return the arguments that limit a git command to the tree without these paths."""
    return ["--", ".", *(f":(exclude,literal){name}" for name in names)]
