"""Finds exported classes that only inherit their constructors, which clang-cl before 23 does not export."""

import re
from collections.abc import Iterator
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.formats.sources.source_views import C_LITERAL, without_comments
from rockwheel.pytorch.lint.outline import EXPORT_MACRO
from rockwheel.pytorch.lint.sources import possible_hip_copies

_PUBLIC_HEADER_FOLDERS = ("c10", "aten/src/ATen", "torch/csrc")
# This matches `using Base::Base;`, also with namespaces and template arguments.
_INHERITING_DECLARATION = re.compile(r"\busing\s[^;={}]*?\b(?P<base>\w+)\s*(?:<[^;]*>)?\s*::\s*(?P=base)\s*;")
_EXPORTED_DERIVED_CLASS = re.compile(
    rf"\b(?:class|struct)\s+{EXPORT_MACRO}\s+(?P<name>\w+)\s*(?:final\s*)?:[^;{{]*\{{"
)
_BRACE_OR_LITERAL = re.compile(rf"[{{}}]|{C_LITERAL}")


def find_inherited_constructors(tree: Path) -> list[Finding]:
    """Return a warning for each such class in the headers that extensions include."""
    headers: set[str] = set()
    for folder in _PUBLIC_HEADER_FOLDERS:
        paths = (tree / folder).rglob("*.h")
        headers.update(path.relative_to(tree).as_posix() for path in paths if path.is_file())
    findings: list[Finding] = []
    for header in sorted(headers - possible_hip_copies(headers)):
        text = (tree / header).read_bytes().decode("utf-8-sig", "replace")
        if _INHERITING_DECLARATION.search(text):  # This spares removing the comments of most headers.
            findings += _findings_in_header(header, without_comments(header, text))
    return findings


def _findings_in_header(header: str, code: str) -> Iterator[Finding]:
    """Yield a warning for each exported class in the code that inherits constructors and declares none."""
    for exported_class in _EXPORTED_DERIVED_CLASS.finditer(code):
        name = exported_class["name"]
        members = _member_declarations(code, exported_class.end())
        inheritance = _INHERITING_DECLARATION.search(members)
        # Upstream's fix is to declare the constructors that extensions call, beside the `using`.
        if not inheritance or _declares_constructor(members, name):
            continue
        line = code.count("\n", 0, exported_class.start()) + 1
        message = (
            f"Line {line} exports {name}, which inherits its constructors from {inheritance['base']}. clang-cl "
            "before 23 does not export those, so an extension that MSVC compiles cannot link to them."
        )
        fix = f"Declare the constructors in {name} itself, or compile extensions with clang-cl."
        yield Finding("inherited-constructor", "warning", header, name, message, fix)


def _declares_constructor(members: str, class_name: str) -> bool:
    """Return whether the members include a constructor other than the default, copy and move constructors."""
    special_parameters = rf"\s*(?:\)|(?:const\s+)?{class_name}\s*&)"
    return re.search(rf"(?<![\w~]){class_name}\s*\((?!{special_parameters})", members) is not None


def _member_declarations(code: str, body_start: int) -> str:
    """Return the class body that starts at this offset, without function bodies, nested classes and literals."""
    pieces = []
    position = body_start
    depth = 1
    for token in _BRACE_OR_LITERAL.finditer(code, body_start):
        if depth == 1:
            pieces.append(code[position : token.start()])
        position = token.end()
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
        if depth == 0:
            break
    return ";".join(pieces)
