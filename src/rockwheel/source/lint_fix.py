"""Finds kernels that are defined without their header, and adds the includes."""

from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.pytorch.lint.kernels import find_table
from rockwheel.pytorch.lint.omissions import find_omissions
from rockwheel.pytorch.lint.remedy import insertions
from rockwheel.source.patch_set import lock_tree
from rockwheel.source.patches.draft import ConflictError, Draft
from rockwheel.source.patches.transaction import commit
from rockwheel.system.host import Host
from rockwheel.system.snapshot import Snapshot, fingerprint, snapshot
from rockwheel.system.state import load_state, save_state

_RULES = Path(__file__).parents[1] / "pytorch" / "lint"


@dataclass(frozen=True)
class FixOutcome:
    fixed: tuple[Finding, ...]
    left: tuple[Finding, ...]


def lint_tree(tree: Path) -> tuple[Finding, ...]:
    """Writes nothing."""
    return tuple(omission.finding for omission in find_omissions(tree, {}))


def lint_warnings(host: Host, tree: Path, record: Path, files: Snapshot) -> tuple[Finding, ...]:
    """For a build, where the linked binary decides. The result is kept until a source changes."""
    key = fingerprint(
        [{name: mark for name, mark in files.items() if name.startswith("aten/")}, snapshot(_RULES)]
    )
    state = load_state(record)
    if state.get("key") != key:
        host.progress.update("lint")
        state = {"key": key, "findings": [asdict(finding) for finding in lint_tree(tree)]}
        save_state(record, state)
    return tuple(Finding(**{**row, "severity": "warning", "chain": ()}) for row in state["findings"])


def fix_tree(host: Host, tree: Path) -> FixOutcome:
    """The edits are the user's own from then on: the patch journal does not record them."""
    find_table(tree)  # before the lock leaves its folder in a wrong place
    with lock_tree(host, tree):
        omissions = find_omissions(tree, {})
        if not omissions:
            return FixOutcome((), ())
        draft = Draft(tree)
        for file, found in groupby(omissions, lambda omission: omission.finding.file):
            try:
                source = draft.source(file)
            except ConflictError as error:
                raise UsageError(f"{error}.", "Save it so, and run again.") from error
            if source:
                for line, new in insertions((omission.remedy for omission in found), ""):
                    source.splice("lint", "includes", line, line, new)
        commit(tree, list(draft.changes().items()))
        left = lint_tree(tree)
    unfixed = {(finding.file, finding.subject) for finding in left}
    before = (omission.finding for omission in omissions)
    return FixOutcome(tuple(each for each in before if (each.file, each.subject) not in unfixed), left)
