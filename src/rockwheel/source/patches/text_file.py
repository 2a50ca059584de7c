"""Edits one file in memory, line by line, so that each edit can be found again and undone."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rockwheel.formats.sources.source_views import without_comments
from rockwheel.system.text import TreePath


class ConflictError(Exception):
    """A patch, or its undoing, does not fit the tree. The message names the file and the hunk."""

    def __init__(self, file: str, hunk: str | None, reason: str) -> None:
        super().__init__(f"{file}, hunk '{hunk}': {reason}" if hunk else f"{file}: {reason}")


@dataclass(frozen=True)
class LineEdit:
    """Records that a patch replaced the lines `old` with the lines `new`, both with their line ends.

    `new` includes enough neighbouring lines to be unique in the file. The record of patches stores these
    fields under their names.
    """

    patch: str
    hunk: str
    file: TreePath
    old: tuple[str, ...]
    new: tuple[str, ...]
    kind: Literal["edit", "create", "delete"] = "edit"
    novel: tuple[str, ...] = ()
    """The file had these lines nowhere before. If one is still there, the edit was altered, not removed."""
    executable: bool = False
    """A deleted file was executable."""


class TextFile:
    """Holds a file's content while it is patched. No byte outside an edited line ever changes."""

    def __init__(self, name: str, original: bytes | None, executable: bool = False) -> None:
        """Start from the file's content on disk, which is None if there is no such file."""
        self.name = name
        self.original = original
        self.executable = executable
        self.exists = original is not None
        content = original or b""
        self._bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        self._set_text(content.removeprefix(self._bom).decode("utf-8", "surrogateescape"))

    def _set_text(self, exact_text: str) -> None:
        self._exact_text = exact_text
        self._code: str | None = None
        self.text = exact_text.replace("\r\n", "\n")

    @property
    def code(self) -> str:
        """Return `text` with its comments replaced by spaces."""
        if self._code is None:
            self._code = without_comments(self.name, self.text)
        return self._code

    @property
    def content(self) -> bytes | None:
        """Return the bytes to write, or None if the file does not exist."""
        return self._bom + self._exact_text.encode("utf-8", "surrogateescape") if self.exists else None

    @property
    def lines(self) -> list[str]:
        """Return the lines without their line ends."""
        return _without_ends(self._exact_lines())

    def replace_all(self, exact_text: str | None) -> None:
        """Give the file a whole new text, or remove the file if that is None."""
        self.exists = exact_text is not None
        self._bom = b""
        self._set_text(exact_text or "")

    def edit(self, patch: str, hunk: str, start: int, stop: int, new: Sequence[str]) -> LineEdit:
        """Replace `lines[start:stop]` with `new`, which has no line ends, and return how to undo that."""
        before = self._exact_lines()
        # Lines that stay the same are left out of the edit, so that they keep their own line ends.
        while start < stop and new and _without_end(before[start]) == new[0]:
            start, new = start + 1, new[1:]
        while start < stop and new and _without_end(before[stop - 1]) == new[-1]:
            stop, new = stop - 1, new[:-1]

        line_end = _line_end_near(before, start)
        exact_new = [line + line_end for line in new]
        lacks_final_line_end = self._exact_text[-1:] not in ("", "\n")
        if new and new[-1] and stop == len(before) and lacks_final_line_end:
            exact_new[-1] = new[-1]
        after = self._splice(before, start, stop, exact_new)

        known_lines = {line.strip() for line in before}
        stripped = (line.strip() for line in new)
        novel = tuple(line for line in stripped if line not in known_lines and any(map(str.isalnum, line)))
        old_lines, new_lines = _unique_excerpts(before, after, start, stop)
        return LineEdit(patch, hunk, self.name, tuple(old_lines), tuple(new_lines), novel=novel)

    def undo(self, edit: LineEdit) -> bool:
        """Take an edit back. Return False if the file no longer has it, and raise if undoing would lose work."""
        if edit.kind == "delete":
            if self.exists:
                return False
            self.replace_all("".join(edit.old))
            self.executable = edit.executable
            return True
        if not self.exists:
            return False
        if edit.kind == "create":
            if self.lines != _without_ends(edit.new):
                raise ConflictError(self.name, edit.hunk, "the file was edited after it was added")
            self.replace_all(None)
            return True
        return self._restore_lines(edit)

    def find_remnant(self, edit: LineEdit) -> int | None:
        """Return the number of a line that the edit introduced and that is still there, if there is one."""
        for number, line in enumerate(self.lines, 1):
            if line.strip() in edit.novel:
                return number
        return None

    def _restore_lines(self, edit: LineEdit) -> bool:
        """Put an edit's old lines in place of its new ones. Return False if those are not in the file."""
        lines = self._exact_lines()
        starts = _find_lines(lines, edit.new)
        if not starts:
            return False
        if len(starts) > 1:
            raise ConflictError(self.name, edit.hunk, "the patched lines now appear more than once")
        start, stop = starts[0], starts[0] + len(edit.new)
        old = edit.old
        if tuple(lines[start:stop]) != edit.new:  # The file's line ends were converted after the edit.
            line_end = _line_end_near(lines, start)
            old = tuple(_without_end(line) + line_end if line.endswith("\n") else line for line in old)
        self._splice(lines, start, stop, old)
        return True

    def _exact_lines(self) -> list[str]:
        """Return the lines with their line ends. Unlike `str.splitlines`, this splits at line feeds only."""
        *ended_lines, rest = self._exact_text.split("\n")
        lines = [line + "\n" for line in ended_lines]
        if rest:
            lines.append(rest)
        return lines

    def _splice(self, lines: list[str], start: int, stop: int, new: Sequence[str]) -> list[str]:
        """Set the text to `lines` with one range replaced, and return the result. Only the last may lack its end."""
        line_end = _line_end_near(lines, start)
        result = [*lines[:start], *new, *lines[stop:]]
        result[:-1] = [line if line.endswith("\n") else line + line_end for line in result[:-1]]
        self._set_text("".join(result))
        return result


def _unique_excerpts(
    before: list[str], after: list[str], start: int, stop: int
) -> tuple[list[str], list[str]]:
    """Return an edited range as it was and as it is, given as `before[start:stop]`.

    The range is widened until its new lines occur once in the edited file, and not at all in the unedited one.
    """
    growth = len(after) - len(before)
    if start and before[start - 1] != after[start - 1]:  # The file's last line gained a line end.
        start -= 1
    while (start, stop) != (0, len(before)):
        new_lines = after[start : stop + growth]
        if not _find_lines(before, new_lines) and len(_find_lines(after, new_lines)) <= 1:
            break
        start, stop = max(start - 1, 0), min(stop + 1, len(before))
    return before[start:stop], after[start : stop + growth]


def _find_lines(lines: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return each index at which the wanted lines start. Line ends are ignored, since git converts them."""
    lines, wanted = _without_ends(lines), _without_ends(wanted)
    starts = range(len(lines) - len(wanted) + 1)
    return [start for start in starts if lines[start : start + len(wanted)] == wanted]


def _line_end_near(lines: Sequence[str], index: int) -> str:
    """Return the line end for a line inserted at `index`: CRLF if either neighbour has it, and otherwise LF."""
    neighbours = lines[max(index - 1, 0) : index + 1]
    return "\r\n" if any(line.endswith("\r\n") for line in neighbours) else "\n"


def _without_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _without_ends(lines: Sequence[str]) -> list[str]:
    return [_without_end(line) for line in lines]
