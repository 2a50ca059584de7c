"""Where a wheel's GPU code is, and which cards it runs on."""

from collections.abc import Iterable

from rockwheel import data
from rockwheel.formats.bundles import kpack_archive
from rockwheel.verification.evidence import Evidence
from rockwheel.verification.known_dlls import matches


def runs_on(code: str, target: str) -> bool:
    """Whether code built for `code` serves `target`. A feature that either leaves open is no obstacle."""
    built_for, *built_features = code.split(":")
    processor, *features = target.split(":")
    opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in features}
    covered = built_for == processor or matches(
        processor, data.load("gpu_code")["generic"].get(built_for, ())
    )
    return covered and not opposites.intersection(built_features)


def files_at_run_time(evidence: Evidence) -> list[str]:
    own = [member.installed for member in evidence.inventory.members if member.size]
    return own + [path for sibling in evidence.siblings for path in sibling.files]


def targets_by_file(evidence: Evidence) -> dict[str, tuple[str, ...]]:
    """Each holder of GPU code with its targets. A split binary whose archives are not at hand has none."""
    inventory = evidence.inventory
    holders = {}
    for binary in inventory.binaries:
        if binary.gpu.split:
            group = binary.gpu.kpack_group or inventory.name.name.replace("-", "_")
            holders[binary.member.path] = _kpack_targets(files_at_run_time(evidence), group)
        elif binary.gpu.targets:
            holders[binary.member.path] = binary.gpu.targets
    if not holders and (own := _kpack_targets(member.path for member in inventory.members if member.size)):
        holders[inventory.path.name] = own
    return holders


def all_targets(evidence: Evidence) -> tuple[str, ...]:
    return tuple(sorted({target for targets in targets_by_file(evidence).values() for target in targets}))


def _kpack_targets(paths: Iterable[str], group: str | None = None) -> tuple[str, ...]:
    archives = filter(None, (kpack_archive(path) for path in paths if path.endswith(".kpack")))
    return tuple(sorted({target for name, target in archives if group in (None, name)}))
