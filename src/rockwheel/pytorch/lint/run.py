"""The `lint` command: every rule, and `--fix`."""

from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.pytorch.lint.constructors import find_inherited_constructors
from rockwheel.pytorch.lint.kernel_headers import add_includes
from rockwheel.pytorch.lint.kernels import find_table
from rockwheel.pytorch.lint.omissions import find_omissions
from rockwheel.source.patch_set import lock_tree
from rockwheel.source.patches.overlay import ConflictError, Overlay
from rockwheel.source.patches.transaction import commit
from rockwheel.system.host import Host


def lint_tree(tree: Path) -> tuple[Finding, ...]:
    return (*(omission.finding for omission in find_omissions(tree, {})), *find_inherited_constructors(tree))


def fix_tree(host: Host, tree: Path) -> tuple[Finding, ...]:
    """Returns what it fixed. The edits are the user's own from then on, so no record lists them."""
    find_table(tree)  # before the lock leaves its folder in a wrong place
    with lock_tree(host, tree):
        omissions, overlay = find_omissions(tree, {}), Overlay(tree)
        try:
            add_includes(overlay, omissions)
        except ConflictError as error:
            raise UsageError(f"{error}.", "Save it as UTF-8, and run again.") from error
        commit(overlay)
    return tuple(omission.finding for omission in omissions)
