"""What changed between two wheels, or two folders of them."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import age
from rockwheel.formats.pe.demangle import readable
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.verification.distributions.scan import Binary, Member
from rockwheel.verification.gpu.code import all_targets
from rockwheel.verification.run_checks import Expectations, read_wheel, run_checks
from rockwheel.verification.wheel_set import WheelSet


def compare(old_path: Path, new_path: Path) -> dict[str, Any]:
    old, new = (WheelSet(read_wheel(path), Expectations()) for path in (old_path, new_path))
    before, after = _members(old), _members(new)
    changed = [
        {"path": path, "old_size": before[path].size, "new_size": after[path].size}
        for path in sorted(before.keys() & after.keys())
        if before[path].sha256 != after[path].sha256
    ]
    return {
        "old": _totals(old),
        "new": _totals(new),
        "files": {"added": _only_in(after, before), "removed": _only_in(before, after), "changed": changed},
        "binaries": _binaries(old, new),
        "gpu_targets": _delta(all_targets(old), all_targets(new)),
        "requirements": _delta(*(map(str, each.wheel.metadata.requires) for each in (old, new))),
        "errors": _delta(_errors(old), _errors(new)),
    }


def compare_folders(old: Path, new: Path) -> dict[str, Any]:
    """Each wheel against the one of its project, Python and target folder. Of several versions, the newest."""
    before, after = _newest(old), _newest(new)
    return {
        "diffs": [compare(before[key], after[key]) for key in after if key in before],
        "wheels_added": [str(path) for key, path in after.items() if key not in before],
        "wheels_removed": [str(path) for key, path in before.items() if key not in after],
    }


def _newest(root: Path) -> dict[object, Path]:
    """An output folder, or else an index."""
    folders = [root, *(path for path in sorted(root.glob("[!.]*")) if path.is_dir())]
    indexes = [*sorted(root.glob("simple/*")), *sorted(root.glob("*/simple/*"))]
    wheels = [*chain(*map(wheels_in, folders))] or [*chain(*map(wheels_in, indexes))]
    if not wheels:
        raise UsageError(f"{root} holds no wheel.", "Give an output folder, or its index.")
    newest: dict[object, Path] = {}
    for wheel in sorted(wheels, key=lambda wheel: age(parse_name(wheel).version)):
        name = parse_name(wheel)
        place = frozenset(wheel.parent.relative_to(root).parts) - {"simple", name.name}
        newest[place, name.name, name.tags] = wheel
    return newest


def _only_in(these: dict[str, Member], others: dict[str, Member]) -> list[dict[str, Any]]:
    return [{"path": path, "size": these[path].size} for path in sorted(these.keys() - others.keys())]


def _delta(old: Iterable[str], new: Iterable[str]) -> dict[str, list[str]]:
    before, after = set(old), set(new)
    return {"added": sorted(after - before), "removed": sorted(before - after)}


def _versionless(path: str) -> str:
    """The metadata folders carry the version, and would otherwise look wholly replaced."""
    return re.sub(r"^([^/-]+)-[^/]+(\.(?:dist-info|data)/)", r"\1-*\2", path)


def _members(wheels: WheelSet) -> dict[str, Member]:
    return {_versionless(path): member for path, member in wheels.wheel.members.items()}


def _totals(wheels: WheelSet) -> dict[str, Any]:
    wheel = wheels.wheel
    return {
        "path": str(wheel.path),
        "version": wheel.metadata.version,
        "tags": sorted(map(str, wheel.name.tags)),
        "files": len(wheel.files),
        "size": wheel.path.stat().st_size,
        "unpacked_size": sum(wheel.files.values()),
    }


def _errors(wheels: WheelSet) -> list[str]:
    return [f"{each.code}:{each.subject}" for each in run_checks(wheels).findings if each.severity == "error"]


def _imports(binary: Binary | None) -> set[str]:
    return {wanted.dll.lower() for wanted in binary.linkage.imports} if binary and binary.linkage else set()


def _exports(binary: Binary) -> set[str]:
    return {name for name in binary.linkage.exports if isinstance(name, str)} if binary.linkage else set()


def _binaries(old: WheelSet, new: WheelSet) -> list[dict[str, Any]]:
    earlier = {_versionless(binary.path): binary for binary in old.wheel.binaries}
    rows = []
    for binary in new.wheel.binaries:
        path = _versionless(binary.path)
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
