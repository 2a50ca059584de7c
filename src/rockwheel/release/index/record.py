"""Keeps what an index remembers from run to run."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from packaging.version import Version
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, PlainValidator

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import age_without_hash
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.index.builds import Build
from rockwheel.release.wheel_sets import is_device_wheel, set_key
from rockwheel.system.files import write_if_changed
from rockwheel.system.text import read_text

RECORD_NAME = "published.json"
PUBLIC_ROCM_INDEX = r"^https://[A-Za-z0-9.-]+\.amd\.com(/[A-Za-z0-9_./-]*)?$"
"""Only such an address is published. Any other may be a private mirror's, or hold a secret."""


@dataclass(frozen=True, order=True)
class Pin:
    """One version of one project, for every Python and with its device wheels."""

    project: str
    version: Version

    @classmethod
    def of(cls, wheel: Path) -> "Pin":
        key = set_key(wheel)
        return cls(key.project, key.version)

    @classmethod
    def parse(cls, text: object) -> "Pin":
        """Read `project==version`, or raise ValueError."""
        project, version = str(text).split("==")
        return cls(project, Version(version))

    def __str__(self) -> str:
        return f"{self.project}=={self.version}"


def _checked_wheel_name(name: str) -> str:
    parse_name(Path(name))
    return name


_StoredPin = Annotated[Pin, PlainValidator(Pin.parse), PlainSerializer(str, return_type=str)]
_WheelName = Annotated[str, AfterValidator(_checked_wheel_name)]
# A set's order changes from run to run, and the file should not.
_SORTED = PlainSerializer(lambda names: sorted(names), return_type=list[str])


class IndexRecord(BaseModel):
    """The content of `simple/published.json`."""

    format: Literal[1, 2, 3] = 3
    files: dict[_WheelName, str]
    """This has the SHA-256 of every file name that was ever published, even if it was withdrawn."""
    verified: Annotated[set[str], _SORTED] = set()
    """This has a fingerprint of each served set, together with the targets that it was verified for."""
    retired: Annotated[set[str], _SORTED] = set()
    order: list[_WheelName] = []
    """This names the main wheel of each set that was ever served, in the order of publishing."""
    promoted: Annotated[set[str], _SORTED] = set()
    """`rockwheel promote` made these wheels."""
    yanked: dict[_StoredPin, str] = {}
    """This has the reason for each yanked version, which may be empty."""
    served: Annotated[set[_WheelName], _SORTED] = set()
    """This names the main wheel of each set that is served now."""
    builds: dict[str, Build] = {}
    """This describes the sets by their main wheels' names. It lacks those that were gone before format 3."""
    rocm_index: Annotated[str, Field(pattern=PUBLIC_ROCM_INDEX)] | None = None
    """The page's commands take the SDK from this index."""

    @classmethod
    def load(cls, root: Path) -> "IndexRecord":
        """Read the record of the index in `root`, or return an empty one if there is none."""
        path = root / RECORD_NAME
        if not path.exists():
            return cls(files={})
        try:
            record = cls.model_validate(json.loads(read_text(path)))
        except (UsageError, ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} is damaged, or comes from a newer rockwheel.",
                "Upgrade rockwheel, or delete the file to rebuild it from the wheels in the index. "
                "After deleting it, yank the yanked versions again.",
            ) from error
        if record.format == 1:
            record._recover_order()
        # Format 3 only adds keys. Its number stops an older rockwheel, which would drop the yanks.
        record.format = 3
        return record

    def _recover_order(self) -> None:
        """Recover the order of publishing, which format 1 did not store.

        It listed the files of each run after those of earlier runs, but in alphabetical order within a run.
        So the versions decide where they can, and the list decides between versions that differ in a hash.
        """
        main_wheels = [name for name in self.files if not is_device_wheel(Path(name))]
        self.order = sorted(main_wheels, key=lambda name: age_without_hash(parse_name(Path(name)).version))

    def save(self, root: Path) -> None:
        write_if_changed(root / RECORD_NAME, json.dumps(self.model_dump(mode="json"), indent=1).encode())

    def in_publishing_order(self, wheels: Iterable[Path]) -> list[Path]:
        """Return the main wheels among these served ones, with the one that was published last at the end."""
        by_name = {wheel.name: wheel for wheel in wheels}
        return [by_name[name] for name in self.order if name in by_name]

    def yanked_among(self, wheels: Iterable[Path]) -> dict[Path, str]:
        """Map each of these wheels that is yanked to the reason."""
        return {wheel: self.yanked[Pin.of(wheel)] for wheel in wheels if Pin.of(wheel) in self.yanked}
