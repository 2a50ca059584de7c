"""Recognises the files that rockwheel 0.1 wrote into a checkout, from the records that it left there.

rockwheel now writes only its own copy of a tree. This is the one module that reads those records, so
that a tree which has them still builds, and can still be moved to another ref.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rockwheel.system.files import sha256
from rockwheel.system.snapshot import Snapshot
from rockwheel.system.state import STATE_FOLDER, load_state


def left_by_checkout(tree: Path) -> set[str]:
    """Return the files that `checkout` patched or hipified in the tree, and that nobody has edited since."""
    hashes = _table(load_state(tree / STATE_FOLDER / "checkout.json"), "changes")
    return {name for name in hashes if (tree / name).is_file() and sha256(tree / name) == hashes[name]}


def left_by_builds(tree: Path, files: Snapshot) -> set[str]:
    """Return those of `files` that a build generated in the tree, and that nobody has edited since."""
    hipify_record = load_state(tree / STATE_FOLDER / "hipify.json")
    created = hipify_record.get("created")
    signatures = {}
    if isinstance(created, list):
        hipified_files = _table(hipify_record, "files")
        signatures = {name: hipified_files[name] for name in hipified_files if name in created}
    signatures |= _table(load_state(tree / STATE_FOLDER / "written.json"), "files")
    return {
        name
        for name, signature in signatures.items()
        if name in files and _size_and_time(files[name]) == _size_and_time(str(signature))
    }


def _table(record: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the table under `key`, or an empty one if the record is damaged."""
    table = record.get(key)
    return table if isinstance(table, dict) else {}


def _size_and_time(signature: str) -> list[str]:
    """Drop a signature's third field, which the records have from another clock on Windows."""
    return signature.split()[:2]
