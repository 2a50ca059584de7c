"""Keeps what an index remembers from run to run."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import age_without_hash
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.wheel_sets import is_device_wheel
from rockwheel.system.files import write_if_changed
from rockwheel.system.text import read_text

RECORD_NAME = "published.json"


class IndexRecord(BaseModel):
    """The content of `simple/published.json`."""

    format: Literal[1, 2] = 2
    files: dict[str, str]
    """This has the SHA-256 of every file name that was ever published, even if it was withdrawn."""
    verified: set[str] = set()
    """This has a fingerprint of each served set, together with the targets that it was verified for."""
    retired: set[str] = set()
    order: list[str] = []
    """This names the main wheel of each set that was ever served, in the order of publishing."""
    promoted: set[str] = set()
    """`rockwheel promote` made these wheels."""

    @classmethod
    def load(cls, root: Path) -> "IndexRecord":
        """Read the record of the index in `root`, or return an empty one if there is none."""
        path = root / RECORD_NAME
        if not path.exists():
            return cls(files={})
        try:
            record = cls.model_validate(json.loads(read_text(path)))
            if record.format == 1:
                record._migrate_from_format_1()
        except (UsageError, ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} is damaged, or comes from a newer rockwheel.",
                "Upgrade rockwheel, or delete the file to rebuild it from the wheels in the index.",
            ) from error
        return record

    def _migrate_from_format_1(self) -> None:
        """Recover the order of publishing, which format 1 did not store.

        It listed the files of each run after those of earlier runs, but in alphabetical order within a run.
        So the versions decide where they can, and the list decides between versions that differ in a hash.
        """
        main_wheels = [name for name in self.files if not is_device_wheel(Path(name))]
        self.order = sorted(main_wheels, key=lambda name: age_without_hash(parse_name(Path(name)).version))
        self.format = 2

    def save(self, root: Path) -> None:
        write_if_changed(root / RECORD_NAME, json.dumps(dict(self), indent=1, default=sorted).encode())

    def in_publishing_order(self, wheels: Iterable[Path]) -> list[Path]:
        """Return the main wheels among these served ones, with the one that was published last at the end."""
        by_name = {wheel.name: wheel for wheel in wheels}
        return [by_name[name] for name in self.order if name in by_name]
