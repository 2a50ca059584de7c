"""The patch that fixes the header lint's errors, whichever kernels the tree has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult
from rockwheel.pytorch.lint.cache import lint_summary
from rockwheel.pytorch.lint.kernels import NATIVE, TABLE
from rockwheel.pytorch.lint.omissions import CODE, Omission
from rockwheel.pytorch.lint.remedy import insertions
from rockwheel.source.patches.draft import Draft
from rockwheel.source.patches.pattern_patch import PatternPatch

NAME = "kernel-headers"


@dataclass
class KernelHeadersPatch:
    cache: Path
    skipped: Sequence[PatternPatch] = ()
    """The kernels that these would fix are left alone."""
    name: str = NAME
    upstream: tuple[str, ...] = ("pytorch#191680",)
    findings: tuple[Finding, ...] = field(default=(), init=False)
    """What the lint still has to say after `apply` or `skip`."""

    def apply(self, draft: Draft) -> PatchResult:
        if not draft.source(TABLE):
            return PatchResult(NAME, "not-needed", f"the tree has no {TABLE}")
        wanted = self._lint(draft, fix=True)
        files = add_includes(draft, wanted, comment=f"  // rockwheel: {NAME}")
        if not files:
            return PatchResult(NAME, "present", "no other kernel that could crash lacks its header")
        names = ", ".join(dict.fromkeys(each.finding.subject for each in wanted))
        return PatchResult(NAME, "applied", f"declares {names} where they are defined", files=files)

    def skip(self, draft: Draft) -> None:
        if draft.source(TABLE):
            self._lint(draft, fix=False)

    def _lint(self, draft: Draft, *, fix: bool) -> list[Omission]:
        """The errors to fix."""
        summary = lint_summary(draft.tree, draft.changes(), self.cache)
        wanted = [
            each
            for each in summary.errors
            if fix and not any(patch.adds(each.finding.file, each.remedy.include) for patch in self.skipped)
        ]
        # In a build the linked DLL decides, so even an error is only a warning here.
        left = [replace(each.finding, severity="warning") for each in summary.errors if each not in wanted]
        if count := summary.warnings:
            message = f"Lint warnings, none of which can crash torch: {count}."
            advice = f'`rockwheel lint "{draft.tree}"` lists them.'
            left.append(Finding(CODE, "warning", NATIVE, "lint", message, advice))
        self.findings = tuple(left)
        return wanted


def add_includes(draft: Draft, omissions: Sequence[Omission], comment: str = "") -> tuple[str, ...]:
    """The files that changed."""
    files = []
    for file, found in groupby(omissions, lambda omission: omission.finding.file):
        files.append(file)
        for line, new in insertions((omission.remedy for omission in found), comment):
            draft.splice(draft.entry(file), NAME, "includes", line, line, new)
    return tuple(files)
