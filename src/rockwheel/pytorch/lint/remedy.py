"""Where a missing include goes."""

from collections.abc import Iterable
from dataclasses import dataclass

from rockwheel.pytorch.lint.outline import PER_OPERATOR, Outline, Place

ALL_KERNELS = "ATen/NativeFunctions.h"


@dataclass(frozen=True)
class Remedy:
    include: str
    after_line: int
    """0 is the top of the file."""
    needs_block: bool

    def describe(self, file: str) -> str:
        where = f"after line {self.after_line}" if self.after_line else "at the top"
        block = (
            f"a new `#ifdef {PER_OPERATOR}` block" if self.needs_block else "the per-operator include block"
        )
        return f"Add `{self.include}` {where} of {file}, in {block}."


def find_remedy(outline: Outline, definition: Place, header: str) -> Remedy:
    include = f"#include <{header}>"
    anchors = [each for each in outline.includes if each.may_be_followed]
    for block in outline.operator_blocks:
        if block.always_precedes(definition):
            # PyTorch sorts these blocks.
            earlier = [
                each.place.line
                for each in anchors
                if each.header < header and each.place.branches and each.place.branches[-1][1] == block.line
            ]
            return Remedy(include, max(earlier, default=block.line), needs_block=False)
    above = [each.place.line for each in anchors if each.place.always_precedes(definition)]
    return Remedy(include, max(above, default=0), needs_block=True)


def insertions(remedies: Iterable[Remedy], comment: str) -> list[tuple[int, list[str]]]:
    """The lines to put after each line of one file, bottom first so that the numbers stay valid."""
    places: dict[tuple[int, bool], set[str]] = {}
    for remedy in remedies:
        places.setdefault((remedy.after_line, remedy.needs_block), set()).add(remedy.include + comment)
    return [
        # Per-operator headers exist only in builds that ask for them.
        (line, [f"#ifdef {PER_OPERATOR}", *sorted(lines), "#endif"] if needs_block else sorted(lines))
        for (line, needs_block), lines in sorted(places.items(), reverse=True)
    ]
