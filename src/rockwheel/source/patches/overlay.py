"""Shows a tree as it would be after patching, without writing to it."""

import copy
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.text_file import ConflictError, LineEdit, TextFile
from rockwheel.system.retry import retry


class Overlay:
    """Reads a tree's files on demand, holds their changes in memory, and lists the edits in the order made."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.edits: list[LineEdit] = []
        self._files: dict[str, TextFile] = {}

    def file(self, name: str) -> TextFile:
        """Return the file of that name, whether or not it exists."""
        if name not in self._files:
            self._files[name] = self._read(name)
        return self._files[name]

    def existing_file(self, name: str) -> TextFile | None:
        """Return the file of that name, or None if the patched tree lacks it."""
        file = self.file(name)
        return file if file.exists else None

    def trial_copy(self) -> "Overlay":
        """Return an overlay with the same content, on which a change can be tried without affecting this one."""
        trial = Overlay(self.tree)
        trial._files = {name: copy.copy(file) for name, file in self._files.items()}
        return trial

    def edit(self, file: TextFile, patch: str, hunk: str, start: int, stop: int, new: Sequence[str]) -> None:
        """Replace `file.lines[start:stop]` with `new`, on behalf of a patch's hunk."""
        self.edits.append(file.edit(patch, hunk, start, stop, new))

    def create(self, name: str, patch: str, lines: Sequence[str]) -> None:
        """Add a file with these lines, on behalf of a patch."""
        exact_lines = tuple(line + "\n" for line in lines)
        self.file(name).replace_all("".join(exact_lines))
        self.edits.append(LineEdit(patch, "new file", name, old=(), new=exact_lines, kind="create"))

    def delete(self, file: TextFile, patch: str) -> None:
        """Remove a file on behalf of a patch. The edit keeps its content, for undoing."""
        old = ((file.content or b"").decode("utf-8", "surrogateescape"),)
        file.replace_all(None)
        self.edits.append(
            LineEdit(patch, "deleted file", file.name, old, new=(), kind="delete", executable=file.executable)
        )

    def changes(self) -> dict[str, bytes | None]:
        """Return the content of each file that differs from the tree's. A deleted file has None."""
        files = sorted(self._files.items())
        return {name: file.content for name, file in files if file.content != file.original}

    def new_executables(self) -> frozenset[str]:
        """Return the added files that must be made executable."""
        added_files = [file for file in self._files.values() if file.exists and file.original is None]
        return frozenset(file.name for file in added_files if file.executable)

    def _read(self, name: str) -> TextFile:
        """Read a file from the tree. Raise ConflictError if it is not text that can be edited by lines."""
        path = self.tree / name
        try:
            content = retry(path.read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return TextFile(name, None)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.", "Make it a readable file.") from error
        if b"\0" in content:
            raise ConflictError(name, None, "it is UTF-16 or binary, and must be saved as UTF-8")
        executable = os.name != "nt" and bool(path.stat().st_mode & stat.S_IXUSR)
        return TextFile(name, content, executable)
