"""Applies a patch that finds its place by regular expressions, so that one file serves many versions of a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rockwheel.core.report import PatchResult, PatchStatus
from rockwheel.data import bundled
from rockwheel.formats.sources.source_views import without_dead_branches
from rockwheel.source.patches.cmake_probe import has_install_rule
from rockwheel.source.patches.engine import resolve_patch_names
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.source.patches.overlay import Overlay
from rockwheel.source.patches.schema import GROUP_REFERENCE, Edit, Exemption, Hunk, InstallRule, PatchFile
from rockwheel.source.patches.text_file import ConflictError, TextFile
from rockwheel.system.text import read_model

_NEXT_TOP_LEVEL_STATEMENT = re.compile(r"\n[\w@]")


class _Scope(NamedTuple):
    """Confines a search to `code[start:stop]`. The fields are the arguments of `re.Pattern.search`."""

    code: str
    start: int
    stop: int


@dataclass(frozen=True)
class PatternPatch:
    """Holds one TOML patch file. Its status comes from the tree's content, never from the tree's version."""

    name: str
    spec: PatchFile

    @property
    def upstream(self) -> tuple[str, ...]:
        return self.spec.upstream

    def apply(self, overlay: Overlay) -> PatchResult:
        """Fix each file that has the fault. Raise ConflictError if one has it in a shape that no edit knows."""
        for exemption in self.spec.not_needed:
            if _is_exempt(exemption, overlay.existing_file(exemption.file)):
                return PatchResult(self.name, "not-needed", exemption.reason)

        files: dict[PatchStatus, list[str]] = {"applied": [], "present": [], "not-needed": []}
        for hunk in self.spec.hunk:
            for name in hunk.files:
                status = self._apply_hunk(overlay, hunk, name)
                if name not in files[status]:
                    files[status].append(name)
        if files["applied"]:
            return PatchResult(self.name, "applied", self.spec.summary, files=tuple(files["applied"]))
        if files["present"]:
            return PatchResult(self.name, "present", "the tree has the fix", files=tuple(files["present"]))
        existing_files = [name for name in files["not-needed"] if overlay.existing_file(name)]
        if existing_files:
            return PatchResult(
                self.name, "not-needed", f"the faulty code is not in {' or '.join(existing_files)}"
            )
        return PatchResult(self.name, "not-needed", f"the tree has no {' or '.join(files['not-needed'])}")

    def adds_line(self, file: str, line: str) -> bool:
        """Return whether one of the patch's edits would write this line into the file."""
        hunks = [hunk for hunk in self.spec.hunk if file in hunk.files]
        return any(line in edit.replace for hunk in hunks for edit in hunk.edit)

    def _apply_hunk(self, overlay: Overlay, hunk: Hunk, name: str) -> PatchStatus:
        """Give one file the hunk's fix if it needs it, using the first edit that matches. Return the status."""
        file = overlay.existing_file(name)
        if hunk.when and not (file and hunk.when.search(self._visible_code(file))):
            return "not-needed"
        if self._has_fix(overlay, hunk, file):
            return "present"
        if file is None:
            raise ConflictError(name, hunk.name, "the file is missing")

        failure = "no `find` matches"
        for edit in hunk.edit:
            matches = list(edit.find.finditer(*self._scope(hunk, file)))
            if matches:
                # Editing from the end keeps the offsets of the other matches valid.
                for match in reversed(matches if edit.all else matches[:1]):
                    start, stop, lines = _edited_lines(file.text, match, edit)
                    overlay.edit(file, self.name, hunk.name, start, stop, lines)
                failure = "its edit does not give the fix"
                break
        if not self._has_fix(overlay, hunk, file):
            raise ConflictError(
                name, hunk.name, f"the code has a shape that the patch does not know ({failure})"
            )
        return "applied"

    def _has_fix(self, overlay: Overlay, hunk: Hunk, file: TextFile | None) -> bool:
        """Return whether the file passes each test that the hunk has: `installs`, `forbids` and `wants`."""
        if hunk.installs and not _is_installed(overlay, hunk.installs, file):
            return False
        scope = self._scope(hunk, file) if file else _Scope("", 0, 0)
        if hunk.forbids and hunk.forbids.search(*scope):
            return False
        return hunk.wants is None or hunk.wants.search(*scope) is not None

    def _visible_code(self, file: TextFile) -> str:
        """Return what patterns see of a file: no comments, and no `#if` branch that `defined` rules out."""
        return without_dead_branches(file.code, self.spec.defined) if self.spec.defined else file.code

    def _scope(self, hunk: Hunk, file: TextFile) -> _Scope:
        """Return the part of the file that the hunk applies to: its Python function, or else everything."""
        code = self._visible_code(file)
        if hunk.function is None:
            return _Scope(code, 0, len(code))
        definition = re.search(rf"^def {re.escape(hunk.function)}\(", code, re.MULTILINE)
        if not definition:
            raise ConflictError(file.name, hunk.name, f"there is no function {hunk.function}")
        next_statement = _NEXT_TOP_LEVEL_STATEMENT.search(code, definition.start())
        return _Scope(code, definition.start(), next_statement.start() if next_statement else len(code))


def load_patches(names: Sequence[str], folders: Sequence[Path] = ()) -> list[PatternPatch]:
    """Read each `<name>.toml` from the first of `folders` that has it, or else from the bundled patches.

    The name `*` stands for every bundled patch.
    """
    bundled_files = PatchFolder.scan(bundled("patches")).toml_files
    paths = dict(bundled_files)
    for folder in reversed(folders):
        paths |= PatchFolder.scan(folder).toml_files
    expanded_names = []
    for name in names:
        expanded_names += sorted(bundled_files) if name.strip() == "*" else [name]
    return [
        PatternPatch(name, read_model(paths[name], PatchFile))
        for name in resolve_patch_names(expanded_names, paths)
    ]


def _is_exempt(exemption: Exemption, file: TextFile | None) -> bool:
    """Return whether the exemption's file shows that the tree does not need the patch."""
    if exemption.matches:
        return file is not None and exemption.matches.search(file.code) is not None
    assert exemption.lacks
    return file is None or exemption.lacks.search(file.code) is None


def _is_installed(overlay: Overlay, rule: InstallRule, file: TextFile | None) -> bool:
    """Return whether `file`, or one of the rule's other scripts, has the install rule."""
    scripts = [file, *map(overlay.existing_file, rule.also_in)]
    return any(
        script and has_install_rule(script.text, rule.name, generated=rule.generated) for script in scripts
    )


def _edited_lines(text: str, match: re.Match[str], edit: Edit) -> tuple[int, int, list[str]]:
    """Return the start and stop of the lines that a match touches, and the lines that take their place."""
    before_match = text[: match.start()].rpartition("\n")[2]
    after_match = text[match.end() :].partition("\n")[0]
    from_line_start = before_match + text[match.start() : match.end()]
    indentation = from_line_start.removesuffix(from_line_start.lstrip(" \t"))
    template = edit.replace.removesuffix("\n").replace("\n", "\n" + indentation)

    def group_text(reference: re.Match[str]) -> str:
        # The match was made on code without comments. Cutting a group from `text` keeps its comments.
        group_start, group_end = match.span(int(reference[1]))
        return text[group_start:group_end]

    lines = (before_match + GROUP_REFERENCE.sub(group_text, template) + after_match).split("\n")
    start = text.count("\n", 0, match.start())
    stop = text.count("\n", 0, match.end()) + 1
    if match.end() == len(text) and text[-1:] in ("", "\n"):  # No line follows the file's last line end.
        return start, stop - 1, lines if lines[-1] else lines[:-1]
    return start, stop, lines
