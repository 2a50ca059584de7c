"""Lists the includes and the function definitions of one C++ file, as a Windows ROCm build sees it.

This is no parser. It follows braces and preprocessor directives, which is enough to tell which namespace a
function is in, and which includes come before it.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from rockwheel.formats.sources.source_views import C_LITERAL, without_comments, without_dead_branches
from rockwheel.pytorch.lint.signatures import Signature, split_declaration

PER_OPERATOR_MACRO = "AT_PER_OPERATOR_HEADERS"
_DEFINED_MACROS = (
    PER_OPERATOR_MACRO,
    "USE_ROCM",
    "AT_ROCM_ENABLED",
    "__HIP_PLATFORM_AMD__",
    "_WIN32",
    "_MSC_VER",
)
_UNDEFINED_MACROS = (
    "AT_CUDNN_ENABLED",
    "AT_CUSPARSELT_ENABLED",
    "CUDA_VERSION",
    "USE_CUDA",
    "C10_MOBILE",
    "FBCODE_CAFFE2",
)

_DIRECTIVE = r"\n[ \t]*#[ \t]*(?P<keyword>\w+)(?P<argument>(?:.*\\\n)*.*)"
# Literals are matched only so that a brace inside one does not count.
_BRACE_DIRECTIVE_OR_LITERAL = re.compile(rf"\{{|\}}|{_DIRECTIVE}|{C_LITERAL}")
_INCLUDED_HEADER = re.compile(r'\s*[<"]([^>"]+)')
_NAMESPACE = re.compile(r"\bnamespace\b([\w\s:]*)$")
# A pattern that starts with its letters, and not with \b, is found several times as fast.
EXPORT_MACRO = r"(?:TORCH_(?<!\wTORCH_)\w*API|C10_(?<!\wC10_)(?:EXPORT|\w*API))\b"
_EXPORTED_FUNCTION = re.compile(rf"{EXPORT_MACRO}[^;{{}}()#]*?\b(\w+)\s*\(")
_END_OF_RETURN_TYPE = re.compile(r"[&*>]")
_HAS_NO_LINKER_SYMBOL = re.compile(r"\b(?:static|inline|template)\b")


class Branch(NamedTuple):
    """Identifies one branch of a preprocessor conditional."""

    if_line: int
    branch_line: int
    """The `#if`, `#elif` or `#else` on this line opens the branch."""


@dataclass(frozen=True)
class Place:
    """Holds a line's number, and the preprocessor branches around it, outermost first."""

    line: int
    branches: tuple[Branch, ...]

    def always_precedes(self, other: "Place") -> bool:
        """Return whether every compile that reaches `other` has passed this place."""
        return self.line < other.line and other.branches[: len(self.branches)] == self.branches

    def may_precede(self, other: "Place") -> bool:
        """Return whether this place comes before `other`, and not in another branch of the same conditional."""
        if self.line >= other.line:
            return False
        other_branch_lines = dict(other.branches)
        return all(other_branch_lines.get(if_line, line) == line for if_line, line in self.branches)


@dataclass(frozen=True)
class Include:
    """Describes an `#include` directive."""

    header: str
    place: Place
    may_be_followed: bool
    """Another include can go on the next line, which is outside all braces and comments."""


@dataclass(frozen=True)
class Definition:
    """Describes the definition of a function that other files can link to."""

    signature: Signature
    place: Place


@dataclass
class Outline:
    """Holds what the lint needs to know of one file."""

    includes: list[Include] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    operator_blocks: list[Place] = field(default_factory=list)
    """These directives open a branch for per-operator includes. Each place has the branches around its `#if`."""
    exported: set[str] = field(default_factory=set)
    """The file declares or defines these functions with an export macro."""


def read_outline(text: str) -> Outline:
    """Return the outline of a C++ file, whose text must have line feeds as its line ends."""
    return _OutlineReader(text).read()


_Scopes = list[str | None]
"""Each open brace has its namespace's name, or None if nothing inside it can be a kernel."""


@dataclass
class _OpenConditional:
    """Tracks an `#if` whose `#endif` has not been reached."""

    branch: Branch
    scopes_at_start: _Scopes
    else_has_operator_includes: bool
    scopes_at_end: _Scopes | None = None
    """An earlier branch opened or closed braces, and left the scopes like this."""


class _OutlineReader:
    """Reads one file from top to bottom, keeping track of the open braces and conditionals."""

    def __init__(self, text: str) -> None:
        self._text = "\n" + text  # A directive is found by the line feed before it.
        code = without_comments("any.cpp", self._text)
        self._code = without_dead_branches(code, _DEFINED_MACROS, _UNDEFINED_MACROS)
        self._outline = Outline(exported=set(_EXPORTED_FUNCTION.findall(self._code)))
        self._scopes: _Scopes = []
        self._conditionals: list[_OpenConditional] = []
        self._last_boundary = 0  # No statement reaches back past this brace or directive.
        self._counted_offset = 0
        self._counted_line = 0

    def read(self) -> Outline:
        """Go through the file's braces and directives, and return what they show."""
        for token in _BRACE_DIRECTIVE_OR_LITERAL.finditer(self._code):
            if token[0] == "{":
                self._scopes.append(self._open_scope(token.start()) if self._may_define_kernels else None)
            elif token[0] == "}":
                if self._scopes:
                    self._scopes.pop()
                if self._may_define_kernels:
                    self._end_statement_at(token)
            elif token["keyword"]:
                self._read_directive(token["keyword"], token["argument"], token.start() + 1)
                self._end_statement_at(token)
        return self._outline

    @property
    def _may_define_kernels(self) -> bool:
        """Return whether every open brace belongs to a named namespace."""
        return None not in self._scopes

    def _statement_start(self, offset: int) -> int:
        """Return where the statement that contains `offset` starts."""
        return max(self._last_boundary, self._code.rfind(";", self._last_boundary, offset) + 1)

    def _is_in_parameter_list(self, offset: int) -> bool:
        """Return whether a parenthesis is open at `offset`, as it is at a default argument such as `= {}`."""
        start = self._statement_start(offset)
        return self._code.count("(", start, offset) > self._code.count(")", start, offset)

    def _end_statement_at(self, token: re.Match[str]) -> None:
        """Let the next statement start after this token, unless the token is in a parameter list."""
        if not self._is_in_parameter_list(token.start()):
            self._last_boundary = token.end()

    def _place_of(self, offset: int) -> Place:
        """Return the place of an offset. Lines are counted from the last offset asked for, which is near."""
        if offset >= self._counted_offset:
            self._counted_line += self._code.count("\n", self._counted_offset, offset)
        else:
            self._counted_line -= self._code.count("\n", offset, self._counted_offset)
        self._counted_offset = offset
        return Place(self._counted_line, tuple(conditional.branch for conditional in self._conditionals))

    def _open_scope(self, brace: int) -> str | None:
        """Return the name of the namespace that a brace opens. If it opens a function, note that definition."""
        if self._is_in_parameter_list(brace):
            return None
        start = self._statement_start(brace)
        statement = self._code[start:brace]
        self._last_boundary = brace + 1
        namespace = _NAMESPACE.search(statement) if "namespace" in statement else None
        if namespace:
            return "".join(namespace[1].split()) or None
        self._note_definition(statement, start)
        return None

    def _note_definition(self, statement: str, offset: int) -> None:
        """Add the statement before a brace to the outline, if it starts a function that has a linker symbol."""
        declaration = split_declaration(statement.rstrip().removesuffix("noexcept"))
        if not declaration or not declaration.before_parameters.strip():
            return
        type_and_name = declaration.before_parameters.rstrip()
        # A macro call above the function may lack its semicolon, so only what follows that call counts.
        if _HAS_NO_LINKER_SYMBOL.search(type_and_name.rpartition(")")[2]):
            return
        last_word = type_and_name.rsplit(maxsplit=1)[-1]
        name = _END_OF_RETURN_TYPE.split(last_word)[-1]
        signature = Signature.of("::".join(filter(None, (*self._scopes, name))), declaration.parameters)
        self._outline.definitions.append(Definition(signature, self._place_of(offset + len(type_and_name))))

    def _read_directive(self, keyword: str, argument: str, offset: int) -> None:
        """Note an include, or follow a conditional. Other directives do not matter."""
        place = self._place_of(offset)
        if keyword == "include":
            self._note_include(argument, place, offset)
        elif keyword in ("if", "ifdef", "ifndef"):
            negation = "!" if keyword == "ifndef" else ""
            self._open_conditional(negation + re.sub(r"\bdefined\b|[\s()]", "", argument), place)
        elif keyword in ("else", "elif") and self._conditionals:
            self._enter_next_branch(keyword, place)
        elif keyword == "endif" and self._conditionals:
            scopes_at_end = self._conditionals.pop().scopes_at_end
            if scopes_at_end is not None:
                self._scopes = scopes_at_end

    def _note_include(self, argument: str, place: Place, offset: int) -> None:
        """Add the `#include` directive that starts at `offset` to the outline."""
        header = _INCLUDED_HEADER.match(argument)
        if not header:  # A macro names the header.
            return
        line = self._text[offset : self._text.find("\n", offset)]
        opens_comment = line.rfind("/*") > line.rfind("*/")
        may_be_followed = not self._scopes and not opens_comment
        self._outline.includes.append(Include(header[1], place, may_be_followed))

    def _open_conditional(self, condition: str, place: Place) -> None:
        """Start an `#if`, whose condition is given without `defined`, spaces and parentheses."""
        if condition == PER_OPERATOR_MACRO and not self._scopes:
            self._outline.operator_blocks.append(place)
        conditional = _OpenConditional(
            Branch(place.line, place.line),
            scopes_at_start=self._scopes.copy(),
            else_has_operator_includes=condition == f"!{PER_OPERATOR_MACRO}",
        )
        self._conditionals.append(conditional)

    def _enter_next_branch(self, keyword: str, place: Place) -> None:
        """Move on to the `#else` or `#elif` branch of the innermost conditional."""
        conditional = self._conditionals[-1]
        conditional.branch = Branch(conditional.branch.if_line, place.line)
        if keyword == "else" and conditional.else_has_operator_includes and not self._scopes:
            self._outline.operator_blocks.append(Place(place.line, place.branches[:-1]))
        # Each branch may open the same brace, which must count only once.
        if self._scopes != conditional.scopes_at_start:
            conditional.scopes_at_end = self._scopes
            self._scopes = conditional.scopes_at_start.copy()
