"""What changed between two wheels."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rockwheel.formats.demangle import readable
from rockwheel.verification.evidence import Evidence
from rockwheel.verification.gpu_code import all_targets
from rockwheel.verification.inventory import Binary, Member
from rockwheel.verification.run_checks import gather, judge


def compare(old_path: Path, new_path: Path) -> dict[str, Any]:
    old, new = gather(old_path), gather(new_path)
    before, after = _members(old), _members(new)
    changed = [
        {"path": path, "old_size": before[path].size, "new_size": after[path].size}
        for path in sorted(before.keys() & after.keys())
        if before[path].sha256 != after[path].sha256
    ]
    return {
        "old": _totals(old),
        "new": _totals(new),
        "files": {
            "added": [
                {"path": path, "size": after[path].size} for path in sorted(after.keys() - before.keys())
            ],
            "removed": [
                {"path": path, "size": before[path].size} for path in sorted(before.keys() - after.keys())
            ],
            "changed": changed,
        },
        "binaries": _binaries(old, new),
        "gpu_targets": _delta(all_targets(old), all_targets(new)),
        "requirements": _delta(*(map(str, each.inventory.metadata.requires) for each in (old, new))),
        "errors": _delta(_errors(old), _errors(new)),
    }


def _delta(old: Iterable[str], new: Iterable[str]) -> dict[str, list[str]]:
    before, after = set(old), set(new)
    return {"added": sorted(after - before), "removed": sorted(before - after)}


def _versionless(path: str) -> str:
    """The metadata folders carry the version, and would otherwise look wholly replaced."""
    return re.sub(r"^([^/-]+)-[^/]+(\.(?:dist-info|data)/)", r"\1-*\2", path)


def _members(evidence: Evidence) -> dict[str, Member]:
    return {_versionless(member.path): member for member in evidence.inventory.members}


def _totals(evidence: Evidence) -> dict[str, Any]:
    inventory = evidence.inventory
    return {
        "path": str(inventory.path),
        "version": inventory.metadata.version,
        "tags": sorted(map(str, inventory.name.tags)),
        "files": len(inventory.members),
        "size": inventory.path.stat().st_size,
        "unpacked_size": sum(member.size for member in inventory.members),
    }


def _errors(evidence: Evidence) -> list[str]:
    return [f"{each.code}:{each.subject}" for each in judge(evidence).findings if each.severity == "error"]


def _imports(binary: Binary | None) -> set[str]:
    return {wanted.dll.lower() for wanted in binary.linkage.imports} if binary and binary.linkage else set()


def _exports(binary: Binary) -> set[str]:
    return {name for name in binary.linkage.exports if isinstance(name, str)} if binary.linkage else set()


def _binaries(old: Evidence, new: Evidence) -> list[dict[str, Any]]:
    earlier = {_versionless(binary.member.path): binary for binary in old.inventory.binaries}
    rows = []
    for binary in new.inventory.binaries:
        path = _versionless(binary.member.path)
        was = earlier.get(path)
        exports = _delta(_exports(was or binary), _exports(binary))
        changes = {
            "imports": _delta(_imports(was), _imports(binary)),
            "exports": {side: [readable(name) for name in names] for side, names in exports.items()},
            "gpu_targets": _delta(was.gpu.targets if was else (), binary.gpu.targets),
        }
        if any(names for delta in changes.values() for names in delta.values()):
            rows.append({"path": path, **changes})
    return rows
