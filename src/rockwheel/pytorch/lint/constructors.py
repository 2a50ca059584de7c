"""Finds exported classes that only inherit their constructors, which clang-cl before 23 does not export."""

import re
from collections.abc import Iterator
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.formats.sources.source_views import C_LITERAL, without_comments
from rockwheel.pytorch.lint.outline import EXPORT
from rockwheel.pytorch.lint.sources import hipify_copies

_HEADERS = ("c10", "aten/src/ATen", "torch/csrc")
_INHERITS = re.compile(r"\busing\s[^;={}]*?\b(\w+)\s*(?:<[^;]*>)?\s*::\s*\1\s*;")
_EXPORTED_CLASS = re.compile(rf"\b(?:class|struct)\s+{EXPORT}\s+(\w+)\s*(?:final\s*)?:[^;{{]*\{{")
_BRACE = re.compile(rf"[{{}}]|{C_LITERAL}")


def find_inherited_constructors(tree: Path) -> Iterator[Finding]:
    paths = (path for folder in _HEADERS for path in (tree / folder).rglob("*.h") if path.is_file())
    files = {path.relative_to(tree).as_posix() for path in paths}
    for file in sorted(files - hipify_copies(files)):
        text = (tree / file).read_bytes().decode("utf-8-sig", "replace")
        if not _INHERITS.search(text):
            continue
        code = without_comments(file, text)
        for found in _EXPORTED_CLASS.finditer(code):
            name, members = found[1], _members(code, found.end())
            # Declaring the constructors that extensions call, beside the `using`, is upstream's fix.
            own = re.search(rf"(?<![\w~]){name}\s*\((?!\s*(?:\)|(?:const\s+)?{name}\s*&))", members)
            if (inherits := _INHERITS.search(members)) and not own:
                line = code.count("\n", 0, found.start()) + 1
                message = (
                    f"Line {line} exports {name}, which inherits its constructors from {inherits[1]}. clang-cl "
                    "before 23 does not export those, so an extension that MSVC compiles cannot link to them."
                )
                fix = f"Declare the constructors in {name} itself, or compile extensions with clang-cl."
                yield Finding("inherited-constructor", "warning", file, name, message, fix)


def _members(code: str, start: int) -> str:
    """The body of the class that opens before `start`, less function bodies and nested classes."""
    depth, pieces = 1, []
    for token in _BRACE.finditer(code, start):
        if depth == 1:
            pieces.append(code[start : token.start()])
        depth += (token[0] == "{") - (token[0] == "}")
        start = token.end()
        if depth == 0:
            break
    return ";".join(pieces)
