"""Keeps the lint's result until a source changes, since every build asks for it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from rockwheel.pytorch.lint.omissions import Omission, find_omissions
from rockwheel.system.files import write_if_changed
from rockwheel.system.snapshot import fingerprint, snapshot


class Summary(BaseModel):
    model_config = ConfigDict(defer_build=True)
    format: Literal[1] = 1
    key: str
    errors: tuple[Omission, ...]
    warnings: int


def lint_summary(tree: Path, patched: Mapping[str, bytes | None], cache: Path) -> Summary:
    """`patched` files take the place of the tree's."""
    digests = {
        file: content and hashlib.sha256(content).hexdigest()
        for file, content in patched.items()
        if file.startswith("aten/src/")
    }
    key = fingerprint([snapshot(tree / "aten/src"), digests, snapshot(Path(__file__).parent)])
    record = cache / "lint" / f"{fingerprint(tree)[:16]}.json"
    with suppress(OSError, ValidationError):
        if (summary := Summary.model_validate_json(record.read_bytes())).key == key:
            return summary
    found = find_omissions(tree, patched)
    errors = tuple(each for each in found if each.finding.severity == "error")
    summary = Summary(key=key, errors=errors, warnings=len(found) - len(errors))
    with suppress(OSError):  # another build of this tree may be writing it too
        write_if_changed(record, summary.model_dump_json().encode())
    return summary
