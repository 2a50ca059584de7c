"""The tree as it would be after patching. Every kind of patch works on this, in memory."""

import codecs
import copy
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rockwheel.core.errors import UsageError
from rockwheel.formats.sources.source_views import without_comments
from rockwheel.system.retry import retry
from rockwheel.system.text import TreePath


class ConflictError(Exception):
    """A patch, or its undoing, does not fit. The message names the file and the hunk."""


@dataclass(frozen=True)
class LineEdit:
    """Whole lines, with their line ends, that a patch exchanged. `new` was unique in the file."""

    patch: str
    hunk: str
    file: TreePath
    old: tuple[str, ...]
    new: tuple[str, ...]
    kind: Literal["edit", "create", "delete"] = "edit"
    novel: tuple[str, ...] = ()
    """New lines that the file had nowhere before. They tell lines that were changed since from lines that are gone."""
    executable: bool = False
    """Of a deleted file."""


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _find(lines: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Line ends are ignored, since git and other tools convert them."""
    lines, wanted = list(map(_bare, lines)), list(map(_bare, wanted))
    return [at for at in range(len(lines) - len(wanted) + 1) if lines[at : at + len(wanted)] == wanted]


class Source:
    """One file. Bytes outside a changed line are never touched."""

    def __init__(self, file: str, original: bytes | None, executable: bool = False) -> None:
        self.file = file
        self.executable = executable
        self.original = original
        self.exists = original is not None
        original = original or b""
        self._bom = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
        self._set(original.removeprefix(self._bom).decode("utf-8", "surrogateescape"))

    def _set(self, exact: str) -> None:
        self._exact = exact
        self._code: str | None = None
        self.text = exact.replace("\r\n", "\n")

    @property
    def code(self) -> str:
        """`text` with its comments blanked."""
        if self._code is None:
            self._code = without_comments(self.file, self.text)
        return self._code

    @property
    def content(self) -> bytes | None:
        return self._bom + self._exact.encode("utf-8", "surrogateescape") if self.exists else None

    @property
    def lines(self) -> list[str]:
        """Without their line ends."""
        return list(map(_bare, self._lines()))

    def replace(self, exact: str | None) -> None:
        """Make the whole file anew, or with None remove it."""
        self.exists, self._bom = exact is not None, b""
        self._set(exact or "")

    def _lines(self) -> list[str]:
        *whole, last = self._exact.split("\n")
        return [line + "\n" for line in whole] + ([last] if last else [])

    def _line_end(self, lines: Sequence[str], at: int) -> str:
        near = lines[max(at - 1, 0) : at + 1]
        return "\r\n" if any(line.endswith("\r\n") for line in near) else "\n"

    def _exchange(self, lines: list[str], start: int, stop: int, new: Sequence[str]) -> list[str]:
        end = self._line_end(lines, start)
        result = [*lines[:start], *new, *lines[stop:]]
        result[:-1] = [line if line.endswith("\n") else line + end for line in result[:-1]]
        self._set("".join(result))
        return result

    def edit(self, patch: str, hunk: str, start: int, stop: int, new: Sequence[str]) -> LineEdit:
        """Put `new`, given without line ends, in place of lines `start` to `stop`, counted from 0."""
        before = self._lines()
        new = list(new)
        while start < stop and new and _bare(before[start]) == new[0]:
            start, new = start + 1, new[1:]
        while start < stop and new and _bare(before[stop - 1]) == new[-1]:
            stop, new = stop - 1, new[:-1]
        end = self._line_end(before, start)
        written = [line + end for line in new]
        if new and new[-1] and stop == len(before) and self._exact[-1:] not in ("", "\n"):
            written[-1] = new[-1]
        after = self._exchange(before, start, stop, written)
        growth = len(after) - len(before)
        if start and before[start - 1] != after[start - 1]:
            start -= 1
        # Neighbours are added until the lines can be mistaken for no others, in the patched file or out.
        while (start, stop) != (0, len(before)) and (
            _find(before, after[start : stop + growth]) or len(_find(after, after[start : stop + growth])) > 1
        ):
            start, stop = max(start - 1, 0), min(stop + 1, len(before))
        known = {line.strip() for line in before}
        novel = tuple(
            text for text in map(str.strip, new) if text not in known and any(map(str.isalnum, text))
        )
        exchanged = tuple(before[start:stop]), tuple(after[start : stop + growth])
        return LineEdit(patch, hunk, self.file, *exchanged, novel=novel)

    def remnant(self, edit: LineEdit) -> int | None:
        """The number of a line that the edit brought, and that is still there."""
        return next((at for at, line in enumerate(self.lines, 1) if line.strip() in edit.novel), None)

    def undo(self, edit: LineEdit) -> bool:
        """False where the file no longer has the edited lines."""
        if edit.kind == "delete":
            if gone := not self.exists:
                self.replace("".join(edit.old))
                self.executable = edit.executable
            return gone
        if not self.exists:
            return False
        if edit.kind == "create":
            if self.lines != list(map(_bare, edit.new)):
                raise ConflictError(
                    f"{self.file}, hunk '{edit.hunk}': the file was edited after it was added"
                )
            self.replace(None)
            return True
        lines = self._lines()
        places = _find(lines, edit.new)
        if len(places) > 1:
            raise ConflictError(
                f"{self.file}, hunk '{edit.hunk}': the patched lines now appear more than once"
            )
        if not places:
            return False
        start, stop, old = places[0], places[0] + len(edit.new), edit.old
        if tuple(lines[start:stop]) != edit.new:
            end = self._line_end(lines, start)
            old = tuple(_bare(line) + end if line.endswith("\n") else line for line in old)
        self._exchange(lines, start, stop, old)
        return True


class Overlay:
    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.edits: list[LineEdit] = []
        self._sources: dict[str, Source] = {}

    def source(self, file: str) -> Source | None:
        """None where the tree has no such file."""
        return source if (source := self.entry(file)).exists else None

    def entry(self, file: str) -> Source:
        """The file, whether or not it exists."""
        if file not in self._sources:
            self._sources[file] = self._read(file)
        return self._sources[file]

    def copy(self) -> "Overlay":
        """For trying something out."""
        trial = Overlay(self.tree)
        trial._sources = {file: copy.copy(source) for file, source in self._sources.items()}
        return trial

    def _read(self, file: str) -> Source:
        path = self.tree / file
        try:
            content = retry(path.read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return Source(file, None)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it a readable file.") from error
        if b"\0" in content:
            raise ConflictError(f"{file}: it is UTF-16 or binary, and must be saved as UTF-8")
        return Source(file, content, os.name != "nt" and bool(path.stat().st_mode & stat.S_IXUSR))

    def edit(self, source: Source, patch: str, hunk: str, start: int, stop: int, new: Sequence[str]) -> None:
        """Change lines as `Source.edit` does, and remember how to undo that."""
        self.edits.append(source.edit(patch, hunk, start, stop, new))

    def create(self, file: str, patch: str, lines: Sequence[str]) -> None:
        written = tuple(line + "\n" for line in lines)
        self.entry(file).replace("".join(written))
        self.edits.append(LineEdit(patch, "new file", file, (), written, "create"))

    def delete(self, source: Source, patch: str) -> None:
        exact = (source.content or b"").decode("utf-8", "surrogateescape")
        source.replace(None)
        self.edits.append(
            LineEdit(patch, "deleted file", source.file, (exact,), (), "delete", executable=source.executable)
        )

    def new_executables(self) -> frozenset[str]:
        new = (it for it in self._sources.values() if it.exists and it.original is None)
        return frozenset(it.file for it in new if it.executable)

    def changes(self) -> dict[str, bytes | None]:
        return {
            file: source.content
            for file, source in sorted(self._sources.items())
            if source.content != source.original
        }
