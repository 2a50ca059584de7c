"""The patch that fixes the header lint's errors, whichever kernels the tree has."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.pytorch.lint.cache import lint_summary
from rockwheel.pytorch.lint.kernels import NATIVE, TABLE
from rockwheel.pytorch.lint.omissions import CODE, Omission
from rockwheel.pytorch.lint.remedy import insertions
from rockwheel.source.patches.engine import Patch
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.pattern_patch import PatternPatch

NAME = "kernel-headers"


class KernelHeadersPatch:
    name = NAME
    upstream = ("pytorch#191680",)

    def __init__(self, cache: Path, others: Sequence[Patch], skip: Collection[str]) -> None:
        self._cache, self._others = cache, [each for each in others if isinstance(each, PatternPatch)]
        self._skip = {name.strip().lower() for name in skip}
        self.findings: tuple[Finding, ...] = ()
        """What the lint still has to say after `apply`."""

    def apply(self, overlay: Overlay) -> PatchResult:
        if not overlay.source(TABLE):
            return PatchResult(NAME, "not-needed", f"the tree has no {TABLE}")
        summary = lint_summary(overlay.tree, overlay.changes(), self._cache)
        wanted = [each for each in summary.errors if not self._is_skipped(each)]
        # In a build the linked DLL decides, so even an error is only a warning here.
        left = [replace(each.finding, severity="warning") for each in summary.errors if each not in wanted]
        if count := summary.warnings:
            message = f"Kernels that lack their header but cannot crash: {count}."
            advice = f'`rockwheel lint "{overlay.tree}"` lists them.'
            left.append(Finding(CODE, "warning", NATIVE, "lint", message, advice))
        self.findings = tuple(left)

        if files := add_includes(overlay, wanted, comment=f"  // rockwheel: {NAME}"):
            names = ", ".join(dict.fromkeys(each.finding.subject for each in wanted))
            return PatchResult(NAME, "applied", f"includes the headers of {names}", files=files)
        if summary.errors:
            return PatchResult(NAME, "not-needed", "the kernels that lack their header are a skipped patch's")
        return PatchResult(NAME, "present", "every kernel that could crash has its header")

    def _is_skipped(self, omission: Omission) -> bool:
        return NAME in self._skip or any(
            patch.name.lower() in self._skip and patch.adds(omission.finding.file, omission.remedy.include)
            for patch in self._others
        )


def add_includes(overlay: Overlay, omissions: Sequence[Omission], comment: str = "") -> tuple[str, ...]:
    """The files that changed."""
    files = []
    for file, found in groupby(omissions, lambda omission: omission.finding.file):
        files.append(file)
        for line, new in insertions((omission.remedy for omission in found), comment):
            overlay.edit(overlay.entry(file), NAME, "includes", line, line, new)
    return tuple(files)
