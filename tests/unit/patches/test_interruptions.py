import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from rockwheel.core.errors import HostError
from rockwheel.source.patches.engine import patch_tree, revert_tree
from support.trees import BLAS, NAMES, PATCHES, UNFIXED, contents, edit, stamped, write


def patch(tree):
    return patch_tree(tree, PATCHES)


def left_by_a_kill(tree, action, monkeypatch):
    """A copy of the tree from just before each rename: a killed process gets no chance to tidy."""
    copies, rename = [], Path.replace

    def copy_and_rename(path, target):
        copies.append(shutil.copytree(tree, tree.with_name(f"killed-{len(copies)}")))
        return rename(path, target)

    with monkeypatch.context() as context:
        context.setattr(Path, "replace", copy_and_rename)
        action(tree)
    assert len(copies) > len(NAMES)
    return copies


@pytest.mark.parametrize("next_run", [patch, revert_tree])
@pytest.mark.parametrize("killed", [patch, revert_tree])
def test_the_run_after_a_kill_ends_like_an_undisturbed_one(tmp_path, tree, monkeypatch, killed, next_run):
    undisturbed = write(tmp_path / "undisturbed", UNFIXED)
    next_run(undisturbed)
    if killed is revert_tree:
        patch(tree)
    for copy in left_by_a_kill(tree, killed, monkeypatch):
        assert next_run(copy).error is None
        assert contents(copy) == contents(undisturbed), copy.name


def test_an_edit_made_after_a_kill_survives_the_repair(tree, monkeypatch):
    for copy in left_by_a_kill(tree, patch, monkeypatch):
        edit(copy / BLAS, b"return a", b"return b")
        revert_tree(copy)
        assert contents(copy)[BLAS].decode() == UNFIXED[BLAS].replace("return a", "return b")


@pytest.mark.parametrize(
    ("owner", "function", "failure", "raised"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "No space left on device"), HostError),
        (shutil, "copy2", OSError(errno.ENOSPC, "No space left on device"), HostError),
        (Path, "replace", OSError(errno.EBUSY, "Busy"), HostError),
        (Path, "replace", KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_at_any_point_leaves_bytes_and_time_stamps(
    tree, monkeypatch, owner, function, failure, raised
):
    before, real = stamped(tree), getattr(owner, function)
    for point in range(len(NAMES) + 1):
        calls = itertools.count()

        def failing(*arguments, point=point, calls=calls):
            if next(calls) == point:
                raise failure
            return real(*arguments)

        monkeypatch.setattr(owner, function, failing)
        with pytest.raises(raised):
            patch(tree)
        assert stamped(tree) == before


def test_a_failed_roll_back_is_repaired_by_the_next_run(tree, monkeypatch):
    before, calls, rename = contents(tree), itertools.count(), Path.replace

    def failing(path, target):
        if next(calls) > 4:
            raise OSError(errno.EIO, "I/O error")
        return rename(path, target)

    with monkeypatch.context() as context, pytest.raises(HostError, match="next run will repair"):
        context.setattr(Path, "replace", failing)
        patch(tree)
    assert contents(tree) != before
    revert_tree(tree)
    assert contents(tree) == before
