"""RECORD and the archive agree, both ways."""

from collections.abc import Iterator

from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.inventory import RECORD_ALGORITHMS, Inventory

_FIX = "Pack the wheel again after its last change, as `wheel pack` does. If you downloaded it, do so again."


def check(evidence: Evidence) -> Results:
    for path, fault in _faults(evidence.inventory):
        yield Finding("record-mismatch", "error", path, path, f"{path} {fault}.", _FIX)


def _faults(inventory: Inventory) -> Iterator[tuple[str, str]]:
    record = f"{inventory.dist_info}/RECORD"
    if inventory.record is None:
        yield record, "is absent"
        return
    members = {member.path: member for member in inventory.members}
    unhashed = {record, f"{record}.jws", f"{record}.p7s"}
    folders = set(inventory.folders)
    for row in inventory.record:
        member = members.get(row.path)
        if row.path in unhashed or row.path in folders:
            continue
        if member is None:
            yield row.path, "is in RECORD and not in the archive"
        elif row.algorithm not in RECORD_ALGORITHMS:
            yield row.path, "has no hash in RECORD that is as strong as sha256"
        elif row.digest.rstrip("=") != member.digest:
            yield row.path, "does not have the hash that RECORD gives"
        elif row.size not in ("", str(member.size)):
            yield row.path, f"has {member.size} bytes, and RECORD says {row.size}"
    for path in sorted(members.keys() - unhashed - {row.path for row in inventory.record}):
        yield path, "is in the archive and not in RECORD"
