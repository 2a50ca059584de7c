"""Carries out the `lint` command: runs every rule on a tree, or adds the missing includes for `--fix`."""

from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.pytorch.lint.constructors import find_inherited_constructors
from rockwheel.pytorch.lint.kernel_headers import add_includes
from rockwheel.pytorch.lint.kernels import find_operator_table
from rockwheel.pytorch.lint.omissions import find_omissions
from rockwheel.source.patch_set import lock_tree
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.text_file import ConflictError
from rockwheel.source.patches.transaction import write_changes
from rockwheel.system.host import Host


def lint_tree(tree: Path) -> tuple[Finding, ...]:
    """Return the findings of every rule, for the tree as it is on disk."""
    missing_headers = [omission.finding for omission in find_omissions(tree, patched={})]
    return (*missing_headers, *find_inherited_constructors(tree))


def fix_tree(host: Host, tree: Path) -> tuple[Finding, ...]:
    """Add every missing kernel header to the tree, and return the findings that this fixed.

    The edits are the user's own from then on, so the record of patches does not list them.
    """
    find_operator_table(tree)  # A wrong folder is refused before the lock leaves a file in it.
    with lock_tree(host, tree):
        omissions = find_omissions(tree, patched={})
        overlay = Overlay(tree)
        try:
            add_includes(overlay, omissions)
        except ConflictError as error:
            raise UsageError(f"{error}.", "Save it as UTF-8, and run again.") from error
        write_changes(overlay)
    return tuple(omission.finding for omission in omissions)
