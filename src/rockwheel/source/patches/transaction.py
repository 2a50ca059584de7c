"""Writes an overlay's changes into its tree: all of them, or none.

The new and the old content of every file are staged first. Going forward or back then takes only renames,
which a full disk does not stop and a kill cannot cut in half.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.source.patches.overlay import Overlay
from rockwheel.system.files import remove, rename_over
from rockwheel.system.state import STATE_FOLDER

_STAGING_FOLDER = "patch-staging"

Write = tuple[str, bytes | None]
"""A write is a path in the tree and its new content. None removes the file."""


@dataclass(frozen=True)
class _StagedWrite:
    """Names a file of the tree and its two staged versions. A version that is absent means "no such file"."""

    target: Path
    new: Path
    old: Path


def write_changes(overlay: Overlay, first: Sequence[Write] = (), last: Sequence[Write] = ()) -> None:
    """Write `first`, the overlay's changes and `last`, in that order. On any failure, restore the tree."""
    tree, changes, executables = overlay.tree, overlay.changes(), overlay.new_executables()
    staging = tree / STATE_FOLDER / _STAGING_FOLDER
    current_path = staging.parent  # An error names this.
    started: list[_StagedWrite] = []
    try:
        _create_staging_folder(staging)
        writes = []
        for number, (name, content) in enumerate([*first, *changes.items(), *last]):
            current_path = (tree / name).resolve()
            write = _StagedWrite(current_path, new=staging / f"{number}.new", old=staging / f"{number}.old")
            _stage(write, content, executable=name in executables)
            if name in changes:
                _refuse_if_saved_meanwhile(write, overlay.file(name).original)
            writes.append(write)
        for write in writes:
            current_path = write.target
            started.append(write)
            _put_in_place(write.new, write.target)
        for write in writes:
            _remove_emptied_folders(write.target, tree.resolve())
    except BaseException as error:
        restored = _roll_back(started)
        if not isinstance(error, OSError):
            raise
        state = "The tree is as it was." if restored else "The next run will repair the tree."
        raise HostError(
            f"Cannot write {current_path}: {error.strerror}. {state}",
            "Free some disk space, make the file writable or close the program that holds it, and run again.",
        ) from error
    finally:
        remove_staging_folder(tree)


def remove_staging_folder(tree: Path) -> None:
    """Remove what this run or a killed one has staged, and the state folder too if that leaves it empty."""
    state_folder = tree / STATE_FOLDER
    with suppress(OSError):
        remove(state_folder / _STAGING_FOLDER)
        if all(entry.name == ".gitignore" for entry in state_folder.iterdir()):
            remove(state_folder)


def _create_staging_folder(staging: Path) -> None:
    """Make an empty staging folder, inside a state folder that git ignores."""
    remove(staging)
    staging.mkdir(parents=True)
    (staging / "ignore").write_bytes(b"*\n")
    _put_in_place(staging / "ignore", staging.parent / ".gitignore")


def _stage(write: _StagedWrite, content: bytes | None, *, executable: bool) -> None:
    """Stage a copy of the target, and its new content with the target's permissions."""
    if write.target.exists():
        shutil.copy2(write.target, write.old)
    if content is None:
        return
    with write.new.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if write.old.exists():
        shutil.copymode(write.old, write.new)
    if executable:
        write.new.chmod(write.new.stat().st_mode | 0o111)


def _refuse_if_saved_meanwhile(write: _StagedWrite, content_when_read: bytes | None) -> None:
    """Raise HostError if the target has changed since the patches read it, since that edit would be lost."""
    content_now = write.old.read_bytes() if write.old.exists() else None
    if content_now != content_when_read:
        raise HostError(f"{write.target} was saved while it was being patched.", "Run the command again.")


def _put_in_place(staged: Path, target: Path) -> None:
    """Replace the target with a staged version, or remove the target if that version is absent."""
    if staged.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        rename_over(staged, target)
    else:
        remove(target)


def _remove_emptied_folders(target: Path, tree: Path) -> None:
    """Remove the folders of the tree that a deleted file has left empty, as git does."""
    if target.exists():
        return
    with suppress(OSError):  # The first folder that is not empty ends the loop.
        for folder in target.parents:
            if tree not in folder.parents:
                break
            folder.rmdir()


def _roll_back(started: Sequence[_StagedWrite]) -> bool:
    """Restore the old versions, newest first, and return whether all were restored.

    This stops at the first failure, so that the earliest write, the record, outlives every file that it covers.
    """
    try:
        for write in reversed(started):
            was_put_in_place = not write.new.exists()
            if was_put_in_place:
                _put_in_place(write.old, write.target)
    except OSError:
        return False
    return True
