"""Keeps the HIP copies of a tree's CUDA sources up to date."""

import sys
from pathlib import Path

from rockwheel.core.errors import ToolError
from rockwheel.recipe.model import Hipify
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.snapshot import Snapshot, snapshot
from rockwheel.system.state import load_state, private_folder, save_state


def hipify_command(rule: Hipify) -> list[str]:
    return [sys.executable, "-B", rule.script]


def _inputs(tree: Path, rule: Hipify) -> Snapshot:
    return {
        f"{folder}/{name}": mark for folder in rule.inputs for name, mark in snapshot(tree / folder).items()
    }


def hipify_if_stale(host: Host, tree: Path, rule: Hipify) -> bool:
    """Run the tree's own script if its output is absent, or a source has changed since it last ran."""
    if not (tree / rule.script).is_file():
        return False
    record = tree / ".rockwheel" / "hipify.json"
    state, before = load_state(record), _inputs(tree, rule)
    if state.get("files") == before and (tree / rule.witness).exists():
        return False

    host.progress.update("hipify")
    private_folder(record.parent)
    created = set(state.get("created", ()))
    if "before" in state:  # the last run was cut short, and may have left half a file
        created |= {name for name in before.keys() - set(state["before"]) if _is_copy(name)}
    if "before" in state or state.get("files", {}).keys() - created - before.keys():
        # hipify never deletes, so the copy of a deleted source would go on being compiled.
        for name in created:
            remove(tree / name)
    sources = sorted(before.keys() - created)
    save_state(record, {"created": sorted(created), "before": sources})
    done = host.runner.capture(hipify_command(rule), cwd=tree, env={**host.environment, "PYTHONUTF8": "1"})
    if done.code:
        raise ToolError(
            f"hipify failed in {tree}: {done.complaint}", f"Run {rule.script} there to see all of it."
        )
    after = _inputs(tree, rule)
    save_state(record, {"files": after, "created": sorted(filter(_is_copy, after.keys() - set(sources)))})
    return True


def _is_copy(name: str) -> bool:
    """A file that the user adds while hipify runs must never be taken for its output."""
    return "hip" in name.lower()
