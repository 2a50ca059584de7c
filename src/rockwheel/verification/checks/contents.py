"""The required files are in the wheel, and the forbidden ones are not."""

import posixpath
from collections.abc import Sequence

from rockwheel.core.findings import Finding
from rockwheel.verification.checks.attention_images import family_of, serves
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.inventory import LIBRARY_SUFFIXES


def required_paths(evidence: Evidence) -> tuple[str, ...]:
    inventory, expect = evidence.inventory, evidence.expect
    if expect.required is not None or expect.build_dir is None:
        return expect.required or ()
    members = (binary.member for binary in inventory.binaries)
    dlls = tuple(member.installed for member in members if member.name.lower().endswith(".dll"))
    init = inventory.rocm_init.path if inventory.rocm_init else None
    return dlls + tuple(member.installed for member in inventory.members if member.path == init)


def check(evidence: Evidence) -> Results:
    for path in required_paths(evidence):
        if not evidence.inventory.under(path):
            yield from _absent(path, evidence.expect.targets)
    for path in evidence.expect.forbidden:
        if evidence.inventory.under(path):
            message = f"{path} is in the wheel, and this build must not ship it."
            fix = "An earlier build left it in the source tree or the build folder. Remove it there."
            yield Finding("stale-file", "error", path, posixpath.basename(path.rstrip("/")), message, fix)


def _absent(path: str, targets: Sequence[str]) -> Results:
    code, subjects = "not-installed-by-cmake", [posixpath.basename(path.rstrip("/"))]
    if path.lower().endswith(LIBRARY_SUFFIXES):
        code = "missing-dll"
    elif family := family_of(path):
        code, subjects = "missing-gpu-target", [it for it in targets if serves(family, it)] or [family]
    fix = "See that the build makes it, and that an install rule ships it. An OPTIONAL rule is silent if not."
    for subject in subjects:
        yield Finding(code, "error", path, subject, f"{path} is required, and is not in the wheel.", fix)
