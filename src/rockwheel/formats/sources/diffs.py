"""Unified diffs, bare or in the mails that `git format-patch` writes."""

import codecs
import re
from dataclasses import dataclass

from rockwheel.formats.errors import FormatError

_MAIL = re.compile(r"^From ([0-9a-f]{40,64}) ", re.MULTILINE)
_SIGNATURE = re.compile(r"^-- ?\n\d[^\n]*\n*\Z", re.MULTILINE)
_NOT_TEXT = re.compile(
    r"^(GIT binary patch|Binary files .* differ|(index \S+|new file mode) 1[26]0000)$", re.MULTILINE
)


@dataclass(frozen=True)
class Hunk:
    old_line: int
    new_line: int
    lines: tuple[tuple[str, str], ...]
    """Each line's mark (space, `-` or `+`) and its text, without the line end."""
    heading: str = ""
    """The start of the function that it is in, as git prints it after `@@`."""

    def side(self, mark: str) -> list[str]:
        return [text for each, text in self.lines if each in (" ", mark)]

    def reversed(self) -> "Hunk":
        swap = {"+": "-", "-": "+", " ": " "}
        return Hunk(
            self.new_line, self.old_line, tuple((swap[mark], text) for mark, text in self.lines), self.heading
        )


@dataclass(frozen=True)
class FileDiff:
    old: str | None
    new: str | None
    hunks: tuple[Hunk, ...]
    copied: bool = False
    """The old file stays, where a rename would remove it."""

    def reversed(self) -> "FileDiff":
        return FileDiff(
            self.new, self.new if self.copied else self.old, tuple(map(Hunk.reversed, self.hunks))
        )


@dataclass(frozen=True)
class Diff:
    commit: str | None
    files: tuple[FileDiff, ...]


def parse_diffs(text: str) -> list[Diff]:
    """One for each mail, or one for a bare diff."""
    preamble, *mails = _MAIL.split(text.replace("\r\n", "\n"))
    parts = list(zip(mails[::2], mails[1::2], strict=True)) or [(None, preamble)]
    return [Diff(commit, files) for commit, body in parts if (files := _files(body))]


def _files(text: str) -> tuple[FileDiff, ...]:
    from unidiff.errors import UnidiffParseError  # few builds have a diff
    from unidiff.patch import PatchSet

    # A commit message may quote a diff.
    if start := re.search(r"^diff --git ", text, re.MULTILINE):
        text = text[start.start() :]
    if _NOT_TEXT.search(text):
        raise FormatError("it changes a binary file, a link or a submodule, and only text can be patched")
    try:
        parsed = PatchSet(_SIGNATURE.sub("", text.removesuffix("\n") + "\n"))
    except UnidiffParseError as error:
        raise FormatError(f"it is not a whole unified diff ({str(error).strip()})") from error
    files = []
    for file in parsed:
        hunks = []
        for hunk in file:
            lines = (
                (it.line_type, it.value.rstrip("\r\n")) for it in hunk if it.line_type in (" ", "+", "-")
            )
            hunks.append(
                Hunk(hunk.source_start, hunk.target_start, tuple(lines), hunk.section_header.strip())
            )
        copied = any(line.startswith("copy from ") for line in file.patch_info or ())
        files.append(FileDiff(_path(file.source_file), _path(file.target_file), tuple(hunks), copied))
    # A copy is made from the file as it was before this diff.
    return tuple(sorted(files, key=lambda file: not file.copied))


def _path(name: str) -> str | None:
    name = name.strip()
    if name == "/dev/null":
        return None
    if name.startswith('"'):  # git writes the bytes outside ASCII in octal
        name = (
            codecs.decode(name.strip('"').encode(), "unicode_escape")
            .encode("latin-1")
            .decode(errors="replace")
        )
    return re.sub(r"^[ab]/", "", name.replace("\\", "/"))
