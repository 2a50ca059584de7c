"""Stores the small JSON records with which a run picks up from the last one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rockwheel.system.files import write_if_changed

FORMAT = 1
STATE_FOLDER = ".rockwheel"
"""This folder of a source tree holds everything that rockwheel keeps there for itself."""


def load_state(path: Path) -> dict[str, Any]:
    """Read a record. One that is absent, damaged or of another format is empty, so its work is done again."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("format") == FORMAT else {}


def save_state(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record atomically, with the number of its format."""
    write_if_changed(path, json.dumps({**record, "format": FORMAT}).encode())


def private_folder(path: Path) -> Path:
    """Make a folder that git overlooks."""
    path.mkdir(parents=True, exist_ok=True)
    if not (path / ".gitignore").exists():
        (path / ".gitignore").write_text("*\n", encoding="utf-8")
    return path
