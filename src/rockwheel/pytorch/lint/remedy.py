"""Decides where in a file a missing include goes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rockwheel.pytorch.lint.outline import PER_OPERATOR_MACRO, Include, Outline, Place


@dataclass(frozen=True)
class Remedy:
    """Says which `#include` line to add to a file, and where."""

    include: str
    after_line: int
    """The include goes below this line. 0 is the top of the file."""
    needs_block: bool
    """The include needs an `#ifdef` of its own, since per-operator headers exist only in builds that use them."""

    def describe(self, file: str) -> str:
        """Return the remedy as a sentence, for a finding's fix."""
        where = f"after line {self.after_line}" if self.after_line else "at the top"
        block = (
            f"a new `#ifdef {PER_OPERATOR_MACRO}` block"
            if self.needs_block
            else "the per-operator include block"
        )
        return f"Add `{self.include}` {where} of {file}, in {block}."


class Insertion(NamedTuple):
    """Holds the lines to put below one line of a file."""

    after_line: int
    lines: list[str]


def find_remedy(outline: Outline, definition: Place, header: str) -> Remedy:
    """Place `header` in the per-operator block above a definition, or else below the last include above it."""
    directive = f"#include <{header}>"
    anchors = [include for include in outline.includes if include.may_be_followed]
    for block in outline.operator_blocks:
        if block.always_precedes(definition):
            # PyTorch keeps these blocks sorted.
            earlier_lines = [
                include.place.line
                for include in anchors
                if _is_directly_in(block, include) and include.header < header
            ]
            return Remedy(directive, max(earlier_lines, default=block.line), needs_block=False)
    lines_above = [include.place.line for include in anchors if include.place.always_precedes(definition)]
    return Remedy(directive, max(lines_above, default=0), needs_block=True)


def _is_directly_in(block: Place, include: Include) -> bool:
    """Return whether the innermost branch around the include is the one that `block` opens."""
    branches = include.place.branches
    return bool(branches) and branches[-1].branch_line == block.line


def plan_insertions(remedies: Iterable[Remedy], comment: str) -> list[Insertion]:
    """Merge one file's remedies, with `comment` after each include. The last comes first, so line numbers hold."""
    includes_by_place: dict[tuple[int, bool], set[str]] = {}
    for remedy in remedies:
        includes_by_place.setdefault((remedy.after_line, remedy.needs_block), set()).add(
            remedy.include + comment
        )
    insertions = []
    for (after_line, needs_block), includes in sorted(includes_by_place.items(), reverse=True):
        lines = sorted(includes)
        if needs_block:
            lines = [f"#ifdef {PER_OPERATOR_MACRO}", *lines, "#endif"]
        insertions.append(Insertion(after_line, lines))
    return insertions
