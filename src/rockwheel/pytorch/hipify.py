"""Keeps the HIP copies of a tree's CUDA sources up to date."""

import sys
from pathlib import Path

from rockwheel.config.recipe_schema import Hipify
from rockwheel.core.errors import ToolError
from rockwheel.system.files import remove, rename_over
from rockwheel.system.host import Host
from rockwheel.system.snapshot import Snapshot, snapshot
from rockwheel.system.state import STATE_FOLDER, load_state, private_folder, save_state


def hipify_command(rule: Hipify) -> list[str]:
    return [sys.executable, "-B", rule.script]


def _inputs(tree: Path, rule: Hipify) -> Snapshot:
    return {
        f"{folder}/{name}": mark for folder in rule.inputs for name, mark in snapshot(tree / folder).items()
    }


def _record(tree: Path) -> Path:
    return tree / STATE_FOLDER / "hipify.json"


def hipify_copies(tree: Path) -> list[str]:
    return list(load_state(_record(tree)).get("created", ()))


def hipify_if_stale(host: Host, tree: Path, rule: Hipify) -> None:
    """Run the tree's own script if its output is absent, or a source has changed since it last ran."""
    if not (tree / rule.script).is_file():
        return
    record, aside = _record(tree), tree / STATE_FOLDER / "set-aside"
    _put_back(aside, tree)
    state, before = load_state(record), _inputs(tree, rule)
    if state.get("files") == before and (tree / rule.witness).exists():
        return

    host.progress.update("hipify")
    private_folder(record.parent)
    created = set(state.get("created", ()))
    if "before" in state or state.get("files", {}).keys() - created - before.keys():
        # hipify never deletes, so the copy of a deleted source would go on being compiled.
        for name in created:
            remove(tree / name)
    # A file that appeared since a run was cut short is hipify's only if hipify makes it again.
    doubtful = set(filter(_is_copy, before.keys() - created - set(state.get("before", before))))
    sources = sorted(before.keys() - created - doubtful)
    save_state(record, {"created": sorted(created), "before": sources})
    try:
        for name in doubtful:
            _move(tree / name, aside / name)
        done = host.runner.capture(
            hipify_command(rule), cwd=tree, env={**host.environment, "PYTHONUTF8": "1"}
        )
    finally:
        users = _put_back(aside, tree)
    if done.code:
        raise ToolError(
            f"hipify failed in {tree}: {done.complaint}", f"Run {rule.script} there to see all of it."
        )
    after = _inputs(tree, rule)
    save_state(
        record, {"files": after, "created": sorted(filter(_is_copy, after.keys() - {*sources, *users}))}
    )


def _move(file: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    rename_over(file, destination)


def _put_back(aside: Path, tree: Path) -> list[str]:
    """Returns the files that hipify did not make again."""
    names = [name for name in snapshot(aside) if not (tree / name).exists()]
    for name in names:
        _move(aside / name, tree / name)
    remove(aside)
    return names


def _is_copy(name: str) -> bool:
    """A file that the user adds while hipify runs must never be taken for its output."""
    return "hip" in name.lower()
