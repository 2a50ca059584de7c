"""What an index remembers from run to run."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rockwheel.core.errors import UsageError
from rockwheel.system.files import write_if_changed

RECORD_NAME = "published.json"


class IndexRecord(BaseModel):
    format: Literal[1]
    files: dict[str, str]
    """The SHA-256 of every file name that was ever published, withdrawn ones too."""
    verified: set[str] = set()
    """A fingerprint of each served set, with the targets that it was verified for."""
    retired: set[str] = set()

    @classmethod
    def load(cls, root: Path) -> "IndexRecord":
        if not (path := root / RECORD_NAME).exists():
            return cls(format=1, files={})
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} is damaged, or comes from a newer rockwheel.",
                "Upgrade rockwheel, or delete the file to rebuild it from the wheels in the index.",
            ) from error

    def save(self, root: Path) -> None:
        write_if_changed(root / RECORD_NAME, json.dumps(dict(self), indent=1, default=sorted).encode())
