"""Finds where a diff's hunk belongs in a file, and whether it is there already."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rockwheel.formats.sources.diffs import Hunk


@dataclass(frozen=True)
class Place:
    start: int
    stop: int
    lines: list[str] | None
    """What replaces that range; None where the hunk is already applied."""


def locate(hunk: Hunk, lines: Sequence[str], shift: int = 0, floor: int = 0) -> Place | None:
    """None is a conflict. Earlier hunks were `shift` from where the diff says, and this one follows `floor`."""
    bare = [line.rstrip() for line in lines]
    expected = hunk.new_line - 1 + shift
    for attempt, trimmed in enumerate(_with_less_context(hunk)):
        old, new = trimmed.side("-"), trimmed.side("+")
        before, after = ([at for at in _starts(bare, trimmed, mark) if at >= floor] for mark in "-+")
        if [text.rstrip() for text in old] == [text.rstrip() for text in new]:  # only white space changes
            after = [at for at in after if list(lines[at : at + len(new)]) == new]
        # Where one side is part of the other, the longer match tells the truth.
        if len(old) > len(new):
            after = [
                at for at in after if not any(0 <= at - start <= len(old) - len(new) for start in before)
            ]
        else:
            before = [
                at for at in before if not any(0 <= at - start <= len(new) - len(old) for start in after)
            ]
        # A twin function may have the same lines, with the fix or without.
        lead = _context(trimmed)[0]
        after = [at for at in after if _in_its_function(hunk, bare, at + lead)]
        if attempt or len(before) + len(after) > 1:
            before = [at for at in before if _in_its_function(hunk, bare, at + lead)]
        if not (found := [*after, *before]):
            continue
        start = min(found, key=lambda at: abs(at - expected))
        if (attempt and len(found) > 1) or (before and after and start != expected):
            return None  # a guess could patch the wrong place, or leave the right one out
        if start in after:
            return Place(start, start + len(new), None)
        return Place(start, start + len(old), _result(trimmed, lines[start : start + len(old)]))
    return None


def _context(hunk: Hunk) -> tuple[int, int]:
    """How many unchanged lines lead and trail."""
    marks = "".join(mark for mark, _ in hunk.lines)
    return len(marks) - len(marks.lstrip()), len(marks) - len(marks.rstrip())


def _in_its_function(hunk: Hunk, lines: Sequence[str], first_change: int) -> bool:
    """False where the file has the hunk's function, and the change would land in another."""
    lead = _context(hunk)[0]
    wanted = _heading([hunk.heading, *(text for _, text in hunk.lines[:lead])])
    if not wanted or _heading(lines[:first_change]).startswith(wanted):
        return True
    return not any(line.startswith(wanted) for line in lines)


def _heading(lines: Sequence[str]) -> str:
    """By git's rule: the last line that starts with a letter."""
    return next((line.rstrip() for line in reversed(lines) if re.match(r"[A-Za-z_$]", line)), "")


def _result(hunk: Hunk, current: Sequence[str]) -> list[str]:
    """Context keeps the file's own spelling, trailing spaces and all."""
    kept = iter(current)
    paired = [(mark, text if mark == "+" else next(kept)) for mark, text in hunk.lines]
    return [text for mark, text in paired if mark != "-"]


def _with_less_context(hunk: Hunk) -> Iterator[Hunk]:
    yield hunk
    lead, trail = _context(hunk)
    for keep in (2, 1):
        yield replace(hunk, lines=hunk.lines[max(lead - keep, 0) : len(hunk.lines) - trail + keep])


def _starts(lines: list[str], hunk: Hunk, mark: str) -> list[int]:
    """Where one side of the hunk stands in the file."""
    block = [text.rstrip() for text in hunk.side(mark)]
    if not block:
        return [] if lines else [0]
    starts = [
        at for at, line in enumerate(lines) if line == block[0] and lines[at : at + len(block)] == block
    ]
    lead, trail = _context(hunk)
    if (lead and trail) or any(each == mark for each, _ in hunk.lines):
        return starts
    # Context on one side alone says nothing of the change, unless the file's edge is on the other.
    return [at for at in starts if at == (len(lines) - len(block) if lead else 0)]
