"""Writes several files, all or none."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.source.patches.overlay import Overlay
from rockwheel.system.files import remove, rename_over
from rockwheel.system.state import STATE_FOLDER

_STAGING = "patch-staging"

Write = tuple[str, bytes | None]
"""A path in the tree and its new content. None removes the file."""


def commit(overlay: Overlay, first: Sequence[Write] = (), last: Sequence[Write] = ()) -> None:
    """Write the overlay's changes into its tree, between `first` and `last`.

    New and old contents are staged first. Going forward or back then takes renames alone,
    which a full disk does not stop and a kill cannot cut in half.
    """
    tree, changes, executables = overlay.tree, overlay.changes(), overlay.new_executables()
    state = tree / STATE_FOLDER
    staging = state / _STAGING
    target = state
    begun: list[tuple[Path, Path, Path]] = []
    try:
        remove(staging)
        staging.mkdir(parents=True)
        (staging / "ignore").write_bytes(b"*\n")
        _move(staging / "ignore", state / ".gitignore")
        moves = []
        for number, (file, content) in enumerate([*first, *changes.items(), *last]):
            target = (tree / file).resolve()
            new, old = staging / f"{number}.new", staging / f"{number}.old"
            _stage(target, content, new, old)
            if file in changes and overlay.entry(file).original != (
                old.read_bytes() if old.exists() else None
            ):
                raise HostError(f"{target} was saved while it was being patched.", "Run the command again.")
            if file in executables:
                new.chmod(new.stat().st_mode | 0o111)
            moves.append((target, new, old))
        for target, new, old in moves:
            begun.append((target, new, old))
            _move(new, target)
        for target, _, _ in moves:
            _prune(target, tree.resolve())
    except BaseException as error:
        restored = _roll_back(begun)
        if not isinstance(error, OSError):
            raise
        raise HostError(
            f"Cannot write {target}: {error.strerror}. "
            + ("The tree is as it was." if restored else "The next run will repair the tree."),
            "Free some disk space, make the file writable or close the program that holds it, and run again.",
        ) from error
    finally:
        sweep(tree)


def sweep(tree: Path) -> None:
    """Remove what was staged, by a killed run too, and the state folder if nothing else is in it."""
    state = tree / STATE_FOLDER
    with suppress(OSError):
        remove(state / _STAGING)
        if [entry.name for entry in state.iterdir()] in ([], [".gitignore"]):
            remove(state)


def _stage(target: Path, content: bytes | None, new: Path, old: Path) -> None:
    if content is not None:
        with new.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    if target.exists():
        shutil.copy2(target, old)
        if content is not None:
            shutil.copymode(target, new)


def _move(staged: Path, target: Path) -> None:
    if staged.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        rename_over(staged, target)
    else:
        remove(target)


def _prune(target: Path, tree: Path) -> None:
    """As git does, drop the folders that a removed file leaves empty."""
    with suppress(OSError):
        for folder in () if target.exists() else target.parents:
            if tree not in folder.parents:
                break
            folder.rmdir()


def _roll_back(begun: Sequence[tuple[Path, Path, Path]]) -> bool:
    """Stops at the first failure, so that the earliest write, the record, outlives every file it covers."""
    try:
        for target, new, old in reversed(begun):
            if not new.exists():
                _move(old, target)
    except OSError:
        return False
    return True
