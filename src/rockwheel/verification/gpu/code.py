"""Tells where a wheel's GPU code is, and which cards it runs on.

A target is a processor with optional features, such as `gfx90a:xnack-`. A bundle is the GPU code of one source
file, and is described here by the targets that it has code for.
"""

from collections.abc import Collection, Iterable
from functools import cache
from typing import TYPE_CHECKING

from rockwheel import data
from rockwheel.core.targets import processor
from rockwheel.formats.gpu.hip_sections import kpack_archive
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.loading.known_dlls import matches
from rockwheel.verification.wheel_set import WheelSet

if TYPE_CHECKING:
    from rockwheel.config.recipe_schema import Recipe


def runs_on(built_for: str, target: str) -> bool:
    """Return whether code built for one target runs on another. A feature that either leaves open is no obstacle."""
    built_processor, *built_features = built_for.split(":")
    wanted_processor, *wanted_features = target.split(":")
    covered_processors = data.load("gpu_code")["generic"].get(built_processor, ())
    if built_processor != wanted_processor and not matches(wanted_processor, covered_processors):
        return False
    opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in wanted_features}
    return opposites.isdisjoint(built_features)


def any_runs_on(built_for: Iterable[str], target: str) -> bool:
    """Return whether the code for at least one of these targets runs on the given one."""
    return any(runs_on(candidate, target) for candidate in built_for)


def bundle_lacks(bundle: Collection[str], target: str) -> bool:
    """Return whether a bundle has no code for the target, though PyTorch would have compiled it for that target."""
    if any_runs_on(bundle, target):
        return False
    processors = {processor(built_for) for built_for in bundle}
    # The wrong setting of a feature is never on purpose.
    if not processors or processor(target) in processors:
        return True
    table = data.load("gpu_code")
    is_on_purpose = processors <= set(table["built-alone"]) or processor(target) in table["left-out"]
    return not is_on_purpose


def files_at_run_time(wheels: WheelSet) -> list[str]:
    """Return the installed paths of the whole set's files. An empty file provides nothing, and is left out."""
    return [path for distribution in wheels.all for path in _files_with_content(distribution)]


def targets_by_file(wheels: WheelSet) -> dict[str, tuple[str, ...]]:
    """Map each binary with GPU code to its targets. A device wheel appears under its own file name.

    A split binary has the targets of the archives at hand, and so none if its device wheels were not given.
    """
    wheel = wheels.wheel
    targets = {}
    for binary in wheels.binaries:
        if binary.gpu.split:
            group = binary.gpu.kpack_group or wheel.project.replace("-", "_")
            targets[binary.path] = _archived_targets(files_at_run_time(wheels), group)
        elif binary.gpu.targets:
            targets[binary.path] = binary.gpu.targets
    if targets:
        return targets
    archived = _archived_targets(path for path, size in wheel.files.items() if size)
    return {wheel.path.name: archived} if archived else {}


def all_targets(wheels: WheelSet) -> tuple[str, ...]:
    """Return every target for which the wheel has any code."""
    return tuple(sorted({target for targets in targets_by_file(wheels).values() for target in targets}))


def recipe_of(distribution: Distribution) -> "Recipe | None":
    """Return the built-in recipe whose module this distribution installs. It says whether to expect GPU code."""
    return next((recipe for recipe in _built_in_recipes() if recipe.module in distribution.packages), None)


@cache
def _built_in_recipes() -> "list[Recipe]":
    from rockwheel.config.recipes import load_recipes  # pydantic is slow to import

    return list(load_recipes().values())


def _files_with_content(distribution: Distribution) -> list[str]:
    return [installed_path(path) for path, size in distribution.files.items() if size]


def _archived_targets(paths: Iterable[str], wanted_group: str | None = None) -> tuple[str, ...]:
    """Return the targets in the names of the kpack archives among these paths, for one group or for all."""
    archives = filter(None, (kpack_archive(path) for path in paths if path.endswith(".kpack")))
    return tuple(sorted({target for group, target in archives if wanted_group in (group, None)}))
