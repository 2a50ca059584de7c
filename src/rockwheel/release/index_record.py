"""Keeps what an index remembers from run to run, and decides from that which sets `--keep` retires."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from packaging.tags import Tag
from pydantic import BaseModel

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import age_without_hash, is_release, with_build_number
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.wheel_sets import SetKey, is_device_wheel, required_wheels, set_key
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


def wheels_to_retire(record: IndexRecord, served: Collection[Path], keep: int) -> set[Path]:
    """Return the served wheels that `--keep` retires.

    Every release stays. So do the `keep` other sets of each project and Python that were published last,
    and every set that one of those requires.
    """
    promoted_sets = {_first_build(set_key(Path(name))) for name in record.promoted}
    retained: list[Path] = []
    other_builds: dict[tuple[str, frozenset[Tag]], list[Path]] = defaultdict(list)
    for wheel in record.in_publishing_order(served):
        key = set_key(wheel)
        if is_release(key.version) or _first_build(key) in promoted_sets:
            retained.append(wheel)
        else:
            other_builds[key.project, key.tags].append(wheel)
    for builds in other_builds.values():
        retained += builds[-keep:]

    retained_sets = set()
    while retained:
        wheel = retained.pop()
        if set_key(wheel) not in retained_sets:
            retained_sets.add(set_key(wheel))
            retained += required_wheels(wheel, served)
    return {wheel for wheel in served if set_key(wheel) not in retained_sets}


def _first_build(key: SetKey) -> SetKey:
    """Drop the build number, since a hotfix of a release is a release too."""
    return key._replace(version=with_build_number(key.version, 1))
