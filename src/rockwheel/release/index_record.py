"""What an index remembers from run to run."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.files import write_if_changed

RECORD_NAME = "published.json"
_FORMAT = 1


@dataclass
class IndexRecord:
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of every file name that was ever published, withdrawn ones too."""
    verified: set[str] = field(default_factory=set)
    """A fingerprint of each served set, with the targets that it was verified for."""
    retired: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, root: Path) -> "IndexRecord":
        path = root / RECORD_NAME
        if not path.exists():
            return cls()
        try:
            stored = json.loads(path.read_bytes())
            record = cls(
                dict(stored["files"]), set(stored.get("verified", ())), set(stored.get("retired", ()))
            )
            words = (*record.files.values(), *record.verified, *record.retired)
            if stored["format"] == _FORMAT and all(isinstance(word, str) for word in words):
                return record
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise UsageError(
            f"{path} is damaged, or comes from a newer rockwheel.",
            "Upgrade rockwheel, or delete the file to rebuild it from the wheels in the index.",
        )

    def save(self, root: Path) -> None:
        sets = {"verified": sorted(self.verified), "retired": sorted(self.retired)}
        text = json.dumps({"format": _FORMAT, "files": self.files, **sets}, indent=1)
        write_if_changed(root / RECORD_NAME, text.encode())
