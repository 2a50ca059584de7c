"""Leaves sets out of a list of wheels, together with the sets that cannot be installed without them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from rockwheel.release.index.record import IndexRecord
from rockwheel.release.wheel_sets import required_wheels, set_key


def installable_wheels(record: IndexRecord, served: Iterable[Path]) -> list[Path]:
    """Return the served main wheels that are not yanked and need none that is, in the order of publishing."""
    main_wheels = record.in_publishing_order(served)
    return without_sets_and_dependents(main_wheels, record.yanked_among(main_wheels))


def without_sets_and_dependents(wheels: Collection[Path], unwanted: Iterable[Path]) -> list[Path]:
    """Return the wheels in their order, without the unwanted ones' sets and the sets that only those satisfy."""
    unwanted_sets = {set_key(wheel) for wheel in unwanted}
    if not unwanted_sets:
        return list(wheels)
    remaining = [wheel for wheel in wheels if set_key(wheel) not in unwanted_sets]
    dependents = [
        wheel
        for wheel in remaining
        if len(required_wheels(wheel, remaining)) < len(required_wheels(wheel, wheels))
    ]
    return without_sets_and_dependents(remaining, dependents)
