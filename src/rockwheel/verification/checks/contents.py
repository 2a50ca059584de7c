"""Checks that the wheel holds the files that its build requires, as they were staged, and none that it forbids."""

import posixpath
from collections.abc import Sequence

from rockwheel.core.findings import Finding
from rockwheel.pytorch import aotriton
from rockwheel.verification.distributions.scan import is_library
from rockwheel.verification.shipped_files import required_paths
from rockwheel.verification.wheel_set import Results, WheelSet


def check_required_files(wheels: WheelSet) -> Results:
    """Report each required or staged path that is absent, or that has other bytes than the build staged."""
    wheel, expect = wheels.wheel, wheels.expect
    for path in dict.fromkeys((*required_paths(wheels), *expect.staged)):
        files = wheel.under(path)
        if not files:
            yield from _report_absent(path, expect.targets)
        elif path in expect.staged and wheel.sha256(files[0]) != expect.staged[path]:
            message = f"{path} in the wheel is not the file that was staged: another took its place."
            fix = (
                "Remove the install rule that ships the other copy; the report names the rule that ran last."
            )
            yield Finding("not-as-staged", "error", path, _last_name(path), message, fix)


def check_forbidden_files(wheels: WheelSet) -> Results:
    """Report each path that this build must not ship, such as aotriton's files without flash attention."""
    for path in wheels.expect.forbidden:
        if wheels.wheel.under(path):
            message = f"{path} is in the wheel, and this build must not ship it."
            fix = "Remove it from the source tree, or build again with --clean."
            yield Finding("stale-file", "error", path, _last_name(path), message, fix)


def _report_absent(path: str, targets: Sequence[str]) -> Results:
    """Report a required path under the code for its kind: a DLL, a folder of attention images, or another file."""
    message = f"{path} is required, and is not in the wheel."
    fix = "See that the build makes it, and that an install rule ships it. An OPTIONAL rule is silent if not."
    family = aotriton.family_of(path)
    if is_library(path):
        yield Finding("missing-dll", "error", path, _last_name(path), message, fix)
    elif family:
        affected_targets = [target for target in targets if aotriton.serves(family, target)]
        for subject in affected_targets or [family]:
            yield Finding("missing-gpu-target", "error", path, subject, message, fix)
    else:
        yield Finding("not-installed-by-cmake", "error", path, _last_name(path), message, fix)


def _last_name(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))
