"""Finds where a diff's hunk belongs in a file, and whether it is there already."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rockwheel.formats.diffs import Hunk


@dataclass(frozen=True)
class Place:
    start: int
    stop: int
    lines: list[str] | None
    """What replaces that range; None where the hunk is already applied."""


def locate(hunk: Hunk, lines: Sequence[str], shift: int = 0) -> Place | None:
    """`shift` is how far earlier hunks were from where the diff says. None is a conflict."""
    bare = [line.rstrip() for line in lines]
    expected = hunk.new_line - 1 + shift
    for attempt, trimmed in enumerate(_with_less_context(hunk)):
        old, new = trimmed.side("-"), trimmed.side("+")
        before, after = _starts(bare, old), _starts(bare, new)
        if [text.rstrip() for text in old] == [text.rstrip() for text in new]:  # only white space changes
            after = [at for at in after if list(lines[at : at + len(new)]) == new]
        # Where one side is part of the other, the longer match tells the truth.
        if len(old) > len(new):
            after = [
                at for at in after if not any(start <= at <= start + len(old) - len(new) for start in before)
            ]
        else:
            before = [
                at for at in before if not any(start <= at <= start + len(new) - len(old) for start in after)
            ]
        found = [(abs(at - expected), at, True) for at in after] + [
            (abs(at - expected), at, False) for at in before
        ]
        if attempt and len(found) > 1:
            return None  # with part of its context gone, a guess could patch the wrong place
        if found:
            _, start, applied = min(found)
            if applied:
                return Place(start, start + len(new), None)
            return Place(start, start + len(old), _result(trimmed, lines[start : start + len(old)]))
    return None


def _result(hunk: Hunk, current: Sequence[str]) -> list[str]:
    """Context keeps the file's own spelling, trailing spaces and all."""
    kept = iter(current)
    paired = [(mark, text if mark == "+" else next(kept)) for mark, text in hunk.lines]
    return [text for mark, text in paired if mark != "-"]


def _with_less_context(hunk: Hunk) -> Iterator[Hunk]:
    changes = [index for index, (mark, _) in enumerate(hunk.lines) if mark != " "]
    yield hunk
    for keep in (2, 1) if changes else ():
        yield Hunk(
            hunk.old_line, hunk.new_line, hunk.lines[max(changes[0] - keep, 0) : changes[-1] + 1 + keep]
        )


def _starts(lines: list[str], wanted: Sequence[str]) -> list[int]:
    block = [text.rstrip() for text in wanted]
    if not block:
        return [] if lines else [0]
    return [at for at, line in enumerate(lines) if line == block[0] and lines[at : at + len(block)] == block]
