"""No two different DLLs share a name: a process keeps whichever it loads first."""

from collections import defaultdict

from rockwheel.core.findings import Finding
from rockwheel.verification.evidence import Evidence, Results, some
from rockwheel.verification.known_dlls import is_listed


def check(evidence: Evidence) -> Results:
    copies = defaultdict(list)
    for binary in evidence.inventory.binaries:
        name = binary.member.name.lower()
        if name.endswith(".dll") and binary.linkage and not binary.linkage.portable:
            copies[name, binary.linkage.machine].append(binary.member)
    imported = {edge.dll.lower() for edge in evidence.graph.edges}
    for (name, _), members in copies.items():
        if len({member.sha256 for member in members}) > 1:
            # Copies that are loaded by path do not collide, and the redistributable's builds are compatible.
            collides = name in imported and not is_listed(name, "redistributable")
            yield Finding(
                "duplicate-dll",
                "error" if collides else "warning",
                members[0].path,
                members[0].name,
                f"{some([member.path for member in members])} differ, and an import of that name gets "
                "whichever was loaded first.",
                "Ship one of them, or give each a name of its own.",
            )
