"""Carries test records over to the wheels that `split` and `promote` make.

A promotion changes no binary, so a candidate's tests vouch for the release. A split rewrites the DLLs and moves
their GPU code, so the fat wheel's tests are kept only as history.
"""

from collections.abc import Mapping
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.release.test_records import RunRecord, read_records
from rockwheel.release.wheel_sets import group_into_sets
from rockwheel.system.host import Host


def inherit_records(
    host: Host,
    made_from: Mapping[Path, Path],
    hashes: Mapping[Path, str],
    *,
    by_split: bool,
    must_read_all: bool,
) -> dict[Path, list[RunRecord]]:
    """Return the records for the host wheel of each new set. `hashes` covers the old wheels and the new."""
    inherited = {}
    for new_set in group_into_sets(made_from):
        host_wheel = new_set[0]
        old_hashes = {made_from[wheel].name: hashes[made_from[wheel]] for wheel in new_set}
        stored = read_records(made_from[host_wheel], old_hashes)
        for file in stored.unreadable:
            problem = f"{file} is damaged, or is the test record of a newer rockwheel."
            if must_read_all:  # It might tell of a failure.
                raise UsageError(problem, "Upgrade rockwheel, or delete the file and run that test again.")
            host.progress.warn(f"{problem} It is ignored.")
        records = []
        for record in stored.records:
            successors = {
                wheel.name: hashes[wheel] for wheel in new_set if made_from[wheel].name in record.wheels
            }
            # `split` passes a wheel without GPU code on as it is.
            if successors != record.wheels:
                changes = {
                    "wheels": successors,
                    "inherited_from": record.inherited_from or record.wheels,
                    "before_split": record.before_split or by_split,
                }
                record = record.model_copy(update=changes)
            records.append(record)
        inherited[host_wheel] = records
    return inherited
