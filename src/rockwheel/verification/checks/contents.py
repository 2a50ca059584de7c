"""The required files are in the wheel, as they were staged, and the forbidden ones are not."""

import posixpath
from collections.abc import Sequence

from rockwheel.core.findings import Finding
from rockwheel.pytorch.aotriton import family_of, serves
from rockwheel.verification.distributions.scan import LIBRARY_SUFFIXES
from rockwheel.verification.shipped_files import required_paths
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    wheel, expect = wheels.wheel, wheels.expect
    for path in dict.fromkeys((*required_paths(wheels), *expect.staged)):
        files = wheel.under(path)
        if not files:
            yield from _absent(path, expect.targets)
        elif path in expect.staged and wheel.sha256(files[0]) != expect.staged[path]:
            message = f"{path} in the wheel is not the file that was staged: another took its place."
            fix = (
                "Remove the install rule that ships the other copy; the report names the rule that ran last."
            )
            yield Finding("not-as-staged", "error", path, _name(path), message, fix)
    for path in expect.forbidden:
        if wheel.under(path):
            message = f"{path} is in the wheel, and this build must not ship it."
            fix = "Remove it from the source tree, or build again with --clean."
            yield Finding("stale-file", "error", path, _name(path), message, fix)


def _name(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))


def _absent(path: str, targets: Sequence[str]) -> Results:
    code, subjects = "not-installed-by-cmake", [_name(path)]
    if path.lower().endswith(LIBRARY_SUFFIXES):
        code = "missing-dll"
    elif family := family_of(path):
        code, subjects = "missing-gpu-target", [it for it in targets if serves(family, it)] or [family]
    fix = "See that the build makes it, and that an install rule ships it. An OPTIONAL rule is silent if not."
    for subject in subjects:
        yield Finding(code, "error", path, subject, f"{path} is required, and is not in the wheel.", fix)
