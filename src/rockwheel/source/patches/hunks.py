"""Finds where a diff's hunk belongs in a file, and whether the file has its change already.

`git apply` takes the nearest lines that match, whichever function they are in. Kernels come in near-identical
twins, so this module also checks the function, and reports a conflict where it would have to guess.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rockwheel.formats.sources.diffs import ADDED, CONTEXT, REMOVED, Hunk

_SHORTER_CONTEXTS = (2, 1)
_FUNCTION_HEADING = re.compile(r"[A-Za-z_$]")  # This is git's rule for the text after a hunk's `@@`.


@dataclass(frozen=True)
class Placement:
    """Says which lines of a file, `lines[start:stop]`, a hunk covers."""

    start: int
    stop: int
    replacement: list[str] | None
    """These lines take the place of that range. None means that the hunk is already applied."""


def locate(hunk: Hunk, lines: Sequence[str], shift: int = 0, earliest: int = 0) -> Placement | None:
    """Return where the hunk belongs in the file, or None if it fits nowhere or its place is ambiguous.

    The file's previous hunk was found `shift` lines from where the diff puts it, and this one must start at
    index `earliest` or later. If the hunk does not match whole, it is tried with less context.
    """
    expected_start = hunk.new_line - 1 + shift
    for attempt, trimmed in enumerate(_with_less_and_less_context(hunk)):
        is_trimmed = attempt > 0
        unapplied, applied = _candidate_starts(trimmed, lines, earliest)
        # A twin function may have the same lines, with the fix or without it.
        offset = trimmed.leading_context
        applied = [start for start in applied if _is_in_right_function(hunk, lines, start + offset)]
        if is_trimmed or len(unapplied) + len(applied) > 1:
            unapplied = [start for start in unapplied if _is_in_right_function(hunk, lines, start + offset)]
        candidates = [*applied, *unapplied]
        if not candidates:
            continue

        best = min(candidates, key=lambda start: abs(start - expected_start))
        # A guess could patch the wrong place, or leave the right one unpatched.
        if is_trimmed and len(candidates) > 1:
            return None
        if unapplied and applied and best != expected_start:
            return None
        if best in applied:
            return Placement(best, best + len(trimmed.new_lines), None)
        stop = best + len(trimmed.old_lines)
        return Placement(best, stop, _patched_lines(trimmed, lines[best:stop]))
    return None


def _with_less_and_less_context(hunk: Hunk) -> Iterator[Hunk]:
    """Yield the hunk, and then versions of it with at most two lines and one line of context on each side."""
    yield hunk
    for context in _SHORTER_CONTEXTS:
        start = max(hunk.leading_context - context, 0)
        stop = len(hunk.lines) - hunk.trailing_context + context
        yield replace(hunk, lines=hunk.lines[start:stop])


def _candidate_starts(hunk: Hunk, lines: Sequence[str], earliest: int) -> tuple[list[int], list[int]]:
    """Return the indexes at which the file has the hunk's old lines, and those at which it has the new ones."""
    old, new = hunk.old_lines, hunk.new_lines
    unapplied = [start for start in _find_side(hunk, REMOVED, lines) if start >= earliest]
    applied = [start for start in _find_side(hunk, ADDED, lines) if start >= earliest]
    if _stripped(old) == _stripped(new):  # The hunk changes only trailing spaces, so they must match.
        applied = [start for start in applied if list(lines[start : start + len(new)]) == new]
    # Where one side is part of the other, both match in the same place, and the longer one tells the truth.
    if len(old) > len(new):
        return unapplied, _not_inside(applied, unapplied, slack=len(old) - len(new))
    return _not_inside(unapplied, applied, slack=len(new) - len(old)), applied


def _not_inside(short_starts: Sequence[int], long_starts: Sequence[int], slack: int) -> list[int]:
    """Return the starts of the short matches that lie within no long match, which has `slack` more lines."""
    return [short for short in short_starts if not any(0 <= short - long <= slack for long in long_starts)]


def _find_side(hunk: Hunk, mark: str, lines: Sequence[str]) -> list[int]:
    """Return each index at which the file has the hunk's context and its lines of this mark, spaces aside."""
    lines, side = _stripped(lines), _stripped(hunk.side(mark))
    if not side:
        return [] if lines else [0]
    first_line_matches = (index for index, line in enumerate(lines) if line == side[0])
    starts = [start for start in first_line_matches if lines[start : start + len(side)] == side]
    has_own_lines = any(line_mark == mark for line_mark, _ in hunk.lines)
    if has_own_lines or (hunk.leading_context and hunk.trailing_context):
        return starts
    # Context on one side alone says nothing about the change, unless the file ends on the other side.
    start_at_edge = len(lines) - len(side) if hunk.leading_context else 0
    return [start for start in starts if start == start_at_edge]


def _is_in_right_function(hunk: Hunk, lines: Sequence[str], first_change: int) -> bool:
    """Return False if the file has the hunk's function, but a change at this index would land in another one."""
    leading_lines = [text for _, text in hunk.lines[: hunk.leading_context]]
    heading = _last_function_heading([hunk.heading, *leading_lines])
    if not heading or _last_function_heading(lines[:first_change]).startswith(heading):
        return True
    return not any(line.startswith(heading) for line in lines)


def _last_function_heading(lines: Sequence[str]) -> str:
    """Return the last line that is not indented and starts with a name, or "" if there is none."""
    for line in reversed(lines):
        if _FUNCTION_HEADING.match(line):
            return line.rstrip()
    return ""


def _patched_lines(hunk: Hunk, matched_lines: Sequence[str]) -> list[str]:
    """Apply the hunk to the lines that it matched. Context lines keep the file's own trailing spaces."""
    remaining_lines = iter(matched_lines)
    patched = []
    for mark, text in hunk.lines:
        if mark == ADDED:
            patched.append(text)
        elif mark == CONTEXT:
            patched.append(next(remaining_lines))
        else:
            next(remaining_lines)
    return patched


def _stripped(lines: Sequence[str]) -> list[str]:
    return [line.rstrip() for line in lines]
