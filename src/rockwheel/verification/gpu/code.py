"""Where a wheel's GPU code is, and which cards it runs on."""

from collections.abc import Collection, Iterable

from rockwheel import data
from rockwheel.core.targets import processor
from rockwheel.formats.gpu.hip_sections import kpack_archive
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.verification.loading.known_dlls import matches
from rockwheel.verification.wheel_set import WheelSet


def runs_on(code: str, target: str) -> bool:
    """Whether code built for `code` serves `target`. A feature that either leaves open is no obstacle."""
    built_for, *built_features = code.split(":")
    name, *features = target.split(":")
    opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in features}
    covered = built_for == name or matches(name, data.load("gpu_code")["generic"].get(built_for, ()))
    return covered and not opposites.intersection(built_features)


def bundle_lacks(bundle: Collection[str], target: str) -> bool:
    """Whether a source file with code for these targets wrongly has none for that one."""
    processors = {processor(code) for code in bundle}
    # Code for one setting of a feature is not code for a few processors on purpose.
    built_alone = set(data.load("gpu_code")["built-alone"])
    on_purpose = processors <= built_alone and processor(target) not in processors
    return not (bundle and on_purpose) and not any(runs_on(code, target) for code in bundle)


def files_at_run_time(wheels: WheelSet) -> list[str]:
    """Paths under site-packages. Empty files are left out: they provide nothing."""
    return [installed_path(path) for each in wheels.all for path, size in each.files.items() if size]


def targets_by_file(wheels: WheelSet) -> dict[str, tuple[str, ...]]:
    """Each holder of GPU code with its targets. A split binary whose archives are not at hand has none."""
    wheel, holders = wheels.wheel, {}
    for binary in wheels.binaries:
        if binary.gpu.split:
            group = binary.gpu.kpack_group or wheel.name.name.replace("-", "_")
            holders[binary.path] = _archived_targets(files_at_run_time(wheels), group)
        elif targets := binary.gpu.targets:
            holders[binary.path] = targets
    if not holders and (own := _archived_targets(path for path, size in wheel.files.items() if size)):
        holders[wheel.path.name] = own
    return holders


def all_targets(wheels: WheelSet) -> tuple[str, ...]:
    return tuple(sorted({target for targets in targets_by_file(wheels).values() for target in targets}))


def _archived_targets(paths: Iterable[str], group: str | None = None) -> tuple[str, ...]:
    """Of the kpack archives of one group, or of all."""
    archives = filter(None, (kpack_archive(path) for path in paths if path.endswith(".kpack")))
    return tuple(sorted({target for its_group, target in archives if group in (its_group, None)}))
