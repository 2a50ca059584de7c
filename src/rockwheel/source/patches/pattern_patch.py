"""Patches that find their place by pattern, so that one file serves many versions of a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.report import PatchResult, PatchStatus
from rockwheel.data import bundled
from rockwheel.formats.sources.source_views import without_dead_branches
from rockwheel.source.patches.cmake_probe import installs
from rockwheel.source.patches.diff_patch import patch_files
from rockwheel.source.patches.engine import spell_names
from rockwheel.source.patches.overlay import ConflictError, Overlay, Source
from rockwheel.source.patches.schema import GROUP, Edit, Exemption, Hunk, PatchFile
from rockwheel.system.text import read_model


@dataclass(frozen=True)
class PatternPatch:
    name: str
    spec: PatchFile

    @property
    def upstream(self) -> tuple[str, ...]:
        return self.spec.upstream

    def apply(self, overlay: Overlay) -> PatchResult:
        for exemption in self.spec.not_needed:
            if _exempts(exemption, overlay.source(exemption.file)):
                return PatchResult(self.name, "not-needed", exemption.reason)
        verdicts = [(file, self._fix(overlay, hunk, file)) for hunk in self.spec.hunk for file in hunk.files]
        reasons: dict[PatchStatus, str] = {"applied": self.spec.summary, "present": "the tree has the fix"}
        for status, reason in reasons.items():
            if files := tuple(dict.fromkeys(file for file, verdict in verdicts if verdict == status)):
                return PatchResult(self.name, status, reason, files=files)
        files = tuple(dict.fromkeys(file for file, _ in verdicts))
        existing = [file for file in files if overlay.source(file)]
        lack = "the faulty code is not in" if existing else "the tree has no"
        return PatchResult(self.name, "not-needed", f"{lack} {' or '.join(existing or files)}")

    def adds(self, file: str, line: str) -> bool:
        hunks = (hunk for hunk in self.spec.hunk if file in hunk.files)
        return any(line in edit.replace for hunk in hunks for edit in hunk.edit)

    def _fix(self, overlay: Overlay, hunk: Hunk, file: str) -> PatchStatus:
        source = overlay.source(file)
        if hunk.when and not (source and hunk.when.search(self._code(source))):
            return "not-needed"
        if self._is_fixed(overlay, hunk, source):
            return "present"
        if source is None:
            raise ConflictError(f"{file}, hunk '{hunk.name}': the file is missing")
        for edit in hunk.edit:
            if matches := list(edit.find.finditer(*self._scope(hunk, source))):
                # From the end, so that the offsets of the other matches stay valid.
                for match in reversed(matches if edit.all else matches[:1]):
                    overlay.edit(source, self.name, hunk.name, *_rewrite(source.text, match, edit))
                break
        if not self._is_fixed(overlay, hunk, source):
            why = "its edit does not give the fix" if matches else "no `find` matches"
            raise ConflictError(
                f"{file}, hunk '{hunk.name}': the code has a shape that the patch does not know ({why})"
            )
        return "applied"

    def _code(self, source: Source) -> str:
        return without_dead_branches(source.code, self.spec.defined) if self.spec.defined else source.code

    def _scope(self, hunk: Hunk, source: Source) -> tuple[str, int, int]:
        code = self._code(source)
        if hunk.function is None:
            return code, 0, len(code)
        start = ("\n" + code).find(f"\ndef {hunk.function}(")
        if start < 0:
            raise ConflictError(f"{source.file}, hunk '{hunk.name}': there is no function {hunk.function}")
        following = re.compile(r"\n[\w@]").search(code, start)
        return code, start, following.start() if following else len(code)

    def _is_fixed(self, overlay: Overlay, hunk: Hunk, source: Source | None) -> bool:
        if rule := hunk.installs:
            candidates = (source, *map(overlay.source, rule.also_in))
            if not any(
                file and installs(file.text, rule.name, generated=rule.generated) for file in candidates
            ):
                return False
        scope = self._scope(hunk, source) if source else ("", 0, 0)
        if hunk.forbids and hunk.forbids.search(*scope):
            return False
        return hunk.wants is None or hunk.wants.search(*scope) is not None


def load_patches(names: Sequence[str], folders: Sequence[Path] = ()) -> list[PatternPatch]:
    """Read `<name>.toml` from the first of `folders` that has it, or else from the bundled patches.

    `*` stands for every bundled patch.
    """
    ours = sorted(path.stem for path in patch_files(bundled("patches"), ".toml"))
    names = [each for name in names for each in (ours if name.strip() == "*" else [name])]
    paths = {
        path.stem.lower(): path
        for folder in reversed((*folders, bundled("patches")))
        for path in patch_files(folder, ".toml")
    }
    return [PatternPatch(name, read_model(paths[name], PatchFile)) for name in spell_names(names, paths)]


def _exempts(exemption: Exemption, source: Source | None) -> bool:
    if exemption.matches:
        return bool(source and exemption.matches.search(source.code))
    return not (source and exemption.lacks and exemption.lacks.search(source.code))


def _rewrite(text: str, match: re.Match[str], edit: Edit) -> tuple[int, int, list[str]]:
    """The range of lines that the match touches, and what takes their place."""
    head = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
    tail = text[match.end() :].partition("\n")[0]
    line = head + text[match.start() : match.end()]
    indentation = line[: len(line) - len(line.lstrip(" \t"))]
    template = edit.replace.removesuffix("\n").replace("\n", "\n" + indentation)
    # Groups are cut from the text, not from the match, so that they keep their comments.
    middle = GROUP.sub(lambda group: text[slice(*match.span(int(group[1])))], template)
    start, stop = text.count("\n", 0, match.start()), text.count("\n", 0, match.end()) + 1
    lines = (head + middle + tail).split("\n")
    if match.end() == len(text) and text[-1:] in ("", "\n"):
        # What follows the last line end is no line.
        return start, stop - 1, lines if lines[-1] else lines[:-1]
    return start, stop, lines
