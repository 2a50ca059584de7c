"""Each member's own header agrees with the table of contents. pip reads the table; uv reads the headers."""

from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results


def check(evidence: Evidence) -> Results:
    faulty = [member for member in evidence.inventory.members if member.header_fault]
    if faulty:
        first = faulty[0]
        others = f" {len(faulty) - 1} more members have such a fault." if faulty[1:] else ""
        message = (
            f"The ZIP header of {first.path} {first.header_fault}, so strict installers refuse it.{others}"
        )
        fix = "Unpack the wheel and pack it afresh; do not copy entries from one archive to another."
        yield Finding("bad-archive", "error", first.path, "headers", message, fix)
