"""Chooses what the page offers to install for each GPU target and Python."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rockwheel.release.index.builds import CardResult
from rockwheel.release.index.dependents import installable_wheels, without_sets_and_dependents
from rockwheel.release.index.history import known_build
from rockwheel.release.index.install_commands import ROCM_INDEX, newest_for_each_python
from rockwheel.release.index.page.labels import ANY, python_label
from rockwheel.release.index.record import IndexRecord, Pin
from rockwheel.release.replacement import index_copy

OWN_INDEX = "%WHEEL_INDEX%"
"""The page does not know its own address, so its script or its reader puts the index's in place of this."""


@dataclass(frozen=True)
class Offer:
    """The newest wheels of one index for one GPU target and one Python."""

    folder: str
    """This leads from the page to the folder that holds `simple/`. It is empty, or ends in a slash."""
    target: str
    python: str
    pins: list[Pin]
    """The commands install these versions. PyTorch's comes first."""
    tests: list[CardResult]
    """The first of the versions had these results on the target's cards."""
    commands: list[str]
    needs_rocm_index: bool
    """The reader must supply the address of AMD's index."""


def offers(folder: Path, record: IndexRecord, path_from_page: str) -> Iterator[Offer]:
    """Yield the offers of an output folder's index. A target that the last night lacks gets an earlier night."""
    copies = [index_copy(folder, Path(name)) for name in record.served]
    builds = {copy: known_build(record, copy.name) for copy in copies}
    installable = installable_wheels(record, filter(Path.is_file, copies))
    all_targets = sorted({target for build in builds.values() for target in build.targets})
    # Most targets have the same wheels, and each choice among them reads large archives.
    targets_by_unsuited_wheels: dict[tuple[Path, ...], list[str]] = defaultdict(list)
    for target in all_targets or [ANY]:
        unsuited = (
            copy for copy in installable if builds[copy].targets and target not in builds[copy].targets
        )
        targets_by_unsuited_wheels[tuple(unsuited)].append(target)

    rocm_index = f'"{record.rocm_index}"' if record.rocm_index else ROCM_INDEX
    for unsuited_wheels, targets in targets_by_unsuited_wheels.items():
        for choice in newest_for_each_python(without_sets_and_dependents(installable, unsuited_wheels)):
            chosen_builds = [builds[wheel] for wheel in choice.wheels]
            if not chosen_builds or (all_targets and not any(build.targets for build in chosen_builds)):
                continue  # What is left, such as triton alone, is not what the card's owner came for.
            for target in targets:
                yield Offer(
                    folder=path_from_page,
                    target=target,
                    python=python_label(choice.tags),
                    pins=[Pin.of(wheel) for wheel in choice.wheels],
                    tests=[result for result in chosen_builds[0].tests if result.target == target],
                    commands=choice.commands(target, OWN_INDEX, rocm_index),
                    needs_rocm_index=record.rocm_index is None,
                )
