"""Parses unified diffs, bare or in the mails that `git format-patch` writes.

The record of patches stores a hash of a `Diff`'s repr. If a class or a field here is renamed, the diffs in
users' trees count as changed, and are undone and applied anew.
"""

import codecs
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rockwheel.formats.errors import FormatError

if TYPE_CHECKING:
    from unidiff.patch import PatchedFile

CONTEXT, REMOVED, ADDED = " ", "-", "+"

_START_OF_MAIL = re.compile(r"^From ([0-9a-f]{40,64}) ", re.MULTILINE)
_START_OF_GIT_DIFF = re.compile(r"^diff --git ", re.MULTILINE)
_MAIL_SIGNATURE = re.compile(r"^-- ?\n\d[^\n]*\n*\Z", re.MULTILINE)
_BINARY_LINK_OR_SUBMODULE = re.compile(
    r"^(GIT binary patch|Binary files .* differ|(index \S+|new file mode) 1[26]0000)$", re.MULTILINE
)


@dataclass(frozen=True)
class Hunk:
    """Holds one `@@` section of a diff. It starts at `old_line` before the change, and at `new_line` after."""

    old_line: int
    new_line: int
    lines: tuple[tuple[str, str], ...]
    """Each line has its mark (CONTEXT, REMOVED or ADDED) and its text, without the line end."""
    heading: str = ""
    """git prints this first line of the enclosing function after the `@@`."""

    def side(self, mark: str) -> list[str]:
        """Return the text of the context lines and of the lines with this mark, in order."""
        return [text for line_mark, text in self.lines if line_mark in (CONTEXT, mark)]

    @property
    def old_lines(self) -> list[str]:
        return self.side(REMOVED)

    @property
    def new_lines(self) -> list[str]:
        return self.side(ADDED)

    @property
    def leading_context(self) -> int:
        """Return the number of unchanged lines before the first change."""
        return len(self._marks) - len(self._marks.lstrip(CONTEXT))

    @property
    def trailing_context(self) -> int:
        """Return the number of unchanged lines after the last change."""
        return len(self._marks) - len(self._marks.rstrip(CONTEXT))

    @property
    def _marks(self) -> str:
        return "".join(mark for mark, _ in self.lines)

    def reversed(self) -> "Hunk":
        """Return the hunk that undoes this one."""
        opposite = {ADDED: REMOVED, REMOVED: ADDED, CONTEXT: CONTEXT}
        lines = tuple((opposite[mark], text) for mark, text in self.lines)
        return Hunk(self.new_line, self.old_line, lines, self.heading)


@dataclass(frozen=True)
class FileDiff:
    """Holds the changes to one file. `old` is None for a file that is added, and `new` for one that is deleted."""

    old: str | None
    new: str | None
    hunks: tuple[Hunk, ...]
    copied: bool = False
    """The old file stays, whereas a rename would remove it."""

    @property
    def paths(self) -> set[str]:
        """Return the file's path, or both of its paths if it is copied or renamed."""
        return {path for path in (self.old, self.new) if path}

    def reversed(self) -> "FileDiff":
        """Return the diff that undoes this one. A copy is not removed, but gets its source's lines back."""
        restored_path = self.new if self.copied else self.old
        return FileDiff(self.new, restored_path, tuple(hunk.reversed() for hunk in self.hunks))


@dataclass(frozen=True)
class Diff:
    """Holds the changes of one commit, or of one bare diff, whose `commit` is None."""

    commit: str | None
    files: tuple[FileDiff, ...]


def parse_diffs(text: str) -> list[Diff]:
    """Return the bare diff at the start of the text, if there is one, and the diff of each mail that has one."""
    bare_diff, *commits_and_mails = _START_OF_MAIL.split(text.replace("\r\n", "\n"))
    diffs = [Diff(None, _parse_files(bare_diff))]
    for commit, mail in zip(commits_and_mails[::2], commits_and_mails[1::2], strict=True):
        diffs.append(Diff(commit, _parse_files(mail)))
    return [diff for diff in diffs if diff.files]


def _parse_files(text: str) -> tuple[FileDiff, ...]:
    """Return the changes in one mail or bare diff, or raise FormatError if they cannot all be applied as text."""
    from unidiff.errors import UnidiffParseError  # Few builds have a diff, so the others skip this import.
    from unidiff.patch import PatchSet

    # The commit message above git's diff may quote another diff.
    git_diff = _START_OF_GIT_DIFF.search(text)
    if git_diff and not text.startswith(("--- ", "diff ", "Index: ")):
        text = text[git_diff.start() :]
    if _BINARY_LINK_OR_SUBMODULE.search(text):
        raise FormatError("it changes a binary file, a link or a submodule, and only text can be patched")
    try:
        patched_files = PatchSet(_MAIL_SIGNATURE.sub("", text.removesuffix("\n") + "\n"))
    except UnidiffParseError as error:
        raise FormatError(f"it is not a whole unified diff ({str(error).strip()})") from error
    # Copies go first, since each is made from its source as that was before this diff.
    return tuple(sorted(map(_convert_file, patched_files), key=lambda file: not file.copied))


def _convert_file(file: "PatchedFile") -> FileDiff:
    """Turn unidiff's description of one file's changes into ours."""
    hunks = []
    for hunk in file:
        lines = tuple(
            (line.line_type, line.value.rstrip("\r\n"))
            for line in hunk
            if line.line_type in (CONTEXT, REMOVED, ADDED)
        )
        hunks.append(Hunk(hunk.source_start, hunk.target_start, lines, hunk.section_header.strip()))
    copied = any(line.startswith("copy from ") for line in file.patch_info or ())
    return FileDiff(_path_in_tree(file.source_file), _path_in_tree(file.target_file), tuple(hunks), copied)


def _path_in_tree(name: str) -> str | None:
    """Return the path that a `---` or `+++` line names, without its `a/` or `b/`, or None for /dev/null."""
    name = name.strip()
    if name == "/dev/null":
        return None
    if name.startswith('"'):  # git quotes a name that is not ASCII, and writes its UTF-8 bytes in octal.
        unescaped = codecs.decode(name.strip('"').encode(), "unicode_escape")
        name = unescaped.encode("latin-1").decode(errors="replace")
    return re.sub(r"^[ab]/", "", name.replace("\\", "/"))
