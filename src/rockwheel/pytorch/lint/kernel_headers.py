"""Defines the `kernel-headers` patch, which fixes the header lint's errors in whichever kernels a tree has."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.pytorch.lint.kernels import KERNEL_FOLDER, OPERATOR_TABLE
from rockwheel.pytorch.lint.omissions import KERNEL_WITHOUT_HEADER, Omission, find_omissions
from rockwheel.pytorch.lint.remedy import Remedy, plan_insertions
from rockwheel.source.patches.engine import Patch
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.pattern_patch import PatternPatch
from rockwheel.system.files import write_if_changed
from rockwheel.system.snapshot import fingerprint, snapshot

_LINTED_FOLDER = "aten/src"


class KernelHeadersPatch:
    """Adds the includes that the other patches have not added, so it must come last."""

    name = "kernel-headers"
    upstream = ("pytorch#191680",)

    def __init__(self, cache: Path, other_patches: Sequence[Patch], skip: Collection[str]) -> None:
        self._cache = cache
        self._skipped_names = {name.strip().lower() for name in skip}
        self._skipped_patches = [
            patch
            for patch in other_patches
            if isinstance(patch, PatternPatch) and patch.name.lower() in self._skipped_names
        ]
        self.findings: tuple[Finding, ...] = ()
        """After `apply`, this has a warning for what the lint found and the patch did not fix."""

    def apply(self, overlay: Overlay) -> PatchResult:
        """Add the header of each kernel that could crash, unless the user skipped the patch that adds it."""
        if not overlay.existing_file(OPERATOR_TABLE):
            return PatchResult(self.name, "not-needed", f"the tree has no {OPERATOR_TABLE}")
        summary = _lint_through_cache(overlay.tree, overlay.changes(), self._cache)
        to_fix = [omission for omission in summary.errors if not self._is_skipped(omission)]

        # In a build, the check of the linked DLL decides, so an unfixed error is only a warning here.
        findings = [
            replace(omission.finding, severity="warning")
            for omission in summary.errors
            if omission not in to_fix
        ]
        if summary.warnings:
            message = f"{summary.warnings} of the kernels lack their header, but cannot crash."
            fix = f'Run `rockwheel lint "{overlay.tree}"` to list them.'
            findings.append(Finding(KERNEL_WITHOUT_HEADER, "warning", KERNEL_FOLDER, "lint", message, fix))
        self.findings = tuple(findings)

        if to_fix:
            files = add_includes(overlay, to_fix, comment=f"  // rockwheel: {self.name}")
            kernels = ", ".join(dict.fromkeys(omission.finding.subject for omission in to_fix))
            return PatchResult(self.name, "applied", f"includes the headers of {kernels}", files=files)
        if summary.errors:
            return PatchResult(self.name, "not-needed", "the missing headers belong to a skipped patch")
        return PatchResult(self.name, "present", "every kernel that could crash has its header")

    def _is_skipped(self, omission: Omission) -> bool:
        """Return whether the user skipped this patch, or another one that would add the same include."""
        if self.name in self._skipped_names:
            return True
        return any(
            patch.adds_line(omission.finding.file, omission.remedy.include) for patch in self._skipped_patches
        )


def add_includes(overlay: Overlay, omissions: Sequence[Omission], comment: str = "") -> tuple[str, ...]:
    """Add each omission's include to the overlay, with `comment` after it, and return the files that changed."""
    remedies_by_file: dict[str, list[Remedy]] = {}
    for omission in omissions:
        remedies_by_file.setdefault(omission.finding.file, []).append(omission.remedy)
    for name, remedies in remedies_by_file.items():
        for line, new_lines in plan_insertions(remedies, comment):
            overlay.edit(overlay.file(name), KernelHeadersPatch.name, "includes", line, line, new_lines)
    return tuple(remedies_by_file)


class _LintSummary(BaseModel):
    """Holds what a build needs of the lint's result, in the form in which it is cached."""

    model_config = ConfigDict(defer_build=True)
    format: Literal[1] = 1
    key: str
    """This digest covers the sources, the patched files and the lint's own code."""
    errors: tuple[Omission, ...]
    warnings: int


def _lint_through_cache(tree: Path, patched: Mapping[str, bytes | None], cache: Path) -> _LintSummary:
    """Return the header lint's result for the patched tree. It runs again only after a source has changed."""
    patched_digests = {
        name: None if content is None else hashlib.sha256(content).hexdigest()
        for name, content in patched.items()
        if name.startswith(f"{_LINTED_FOLDER}/")
    }
    key = fingerprint([snapshot(tree / _LINTED_FOLDER), patched_digests, snapshot(Path(__file__).parent)])
    cache_file = cache / "lint" / f"{fingerprint(tree)[:16]}.json"
    with suppress(OSError, ValidationError):
        cached = _LintSummary.model_validate_json(cache_file.read_bytes())
        if cached.key == key:
            return cached

    omissions = find_omissions(tree, patched)
    errors = tuple(omission for omission in omissions if omission.finding.severity == "error")
    summary = _LintSummary(key=key, errors=errors, warnings=len(omissions) - len(errors))
    with suppress(OSError):  # Another build of this tree may be writing the file too.
        write_if_changed(cache_file, summary.model_dump_json().encode())
    return summary
