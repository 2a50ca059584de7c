"""Every DLL and extension is a readable PE file."""

from rockwheel.core.findings import Finding, Skipped
from rockwheel.verification.evidence import Evidence, Results


def check(evidence: Evidence) -> Results:
    for binary in evidence.inventory.binaries:
        path = binary.member.path
        if binary.fault and binary.is_library:
            message = f"{path} is not a readable Windows binary: {binary.fault}."
            fix = "Build or copy it again. A Git LFS pointer, a link or a half-written file looks like this."
            yield Finding("bad-binary", "error", path, binary.member.name, message, fix)
        elif binary.fault:
            yield Skipped("programs", f"{path} was not checked: {binary.fault}")
