"""aotriton has its kernel images for each target, and for no other."""

import posixpath
import re
from collections.abc import Iterable

from rockwheel import data
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.targets import processor
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.gpu_code import files_at_run_time, runs_on, targets_by_file
from rockwheel.verification.known_dlls import matches


def check(evidence: Evidence) -> Results:
    layout, table = data.load("gpu_code")["attention"], data.target_table()
    inventory, wanted = evidence.inventory, evidence.expect.targets
    for folder, family in sorted(_folders(member.installed for member in inventory.members).items()):
        if wanted and not any(serves(family, target) for target in wanted):
            message = f"{folder} holds attention images for {family}, which was not asked for."
            fix = "Remove the folder from the source tree, where an earlier build left it."
            yield Finding("extra-gpu-target", "warning", folder, family, message, fix)
    dll = next((it.member for it in inventory.binaries if it.member.name.lower() == layout["dll"]), None)
    if dll is None:
        return
    holders = targets_by_file(evidence).values()
    built = [
        name for name in table.targets if any(runs_on(code, name) for codes in holders for code in codes)
    ]
    if not all(holders) or not (wanted or built):
        yield Skipped("attention-images", "the targets are not known; give --arch, and any device wheels")
        return
    families = _folders(files_at_run_time(evidence)).values()
    for target in wanted or built:
        images = table.images(target)
        if images and not any(serves(family, target) for family in families):
            folder = posixpath.join(posixpath.dirname(dll.installed), layout["folder"], images, "")
            message = f"{dll.name} has no attention images for {target}: {folder} is absent or empty."
            fix = (
                "Ship that folder, name the wheel that has it with --with, or build without flash attention."
            )
            yield Finding("missing-gpu-target", "error", folder, target, message, fix)


def family_of(path: str) -> str | None:
    """`gfx120x` for a path in or of that family's folder of images."""
    return next(iter(_folders([path]).values()), None)


def serves(family: str, target: str) -> bool:
    """An `x` at the end of a family's name stands for any digit."""
    stem = family.rstrip("x")
    return matches(processor(target), [stem + "?" * (len(family) - len(stem))])


def _folders(paths: Iterable[str]) -> dict[str, str]:
    layout = data.load("gpu_code")["attention"]
    pattern = re.compile(rf"(?:.*/)?{re.escape(layout['folder'] + '/' + layout['prefix'])}([^/]+)/")
    found = (pattern.match(path) for path in paths if layout["folder"] in path)
    return {match[0]: match[1] for match in found if match}
