"""The includes and function definitions of one C++ file, as a Windows ROCm build sees it."""

import re
from dataclasses import dataclass, field

from rockwheel.formats.sources.source_views import C_LITERAL, without_comments, without_dead_branches
from rockwheel.pytorch.lint.signatures import Signature, signature, split_call

PER_OPERATOR = "AT_PER_OPERATOR_HEADERS"
_ON = (PER_OPERATOR, "USE_ROCM", "AT_ROCM_ENABLED", "__HIP_PLATFORM_AMD__", "_WIN32", "_MSC_VER")
_OFF = (
    "AT_CUDNN_ENABLED",
    "AT_CUSPARSELT_ENABLED",
    "CUDA_VERSION",
    "USE_CUDA",
    "C10_MOBILE",
    "FBCODE_CAFFE2",
)

_DIRECTIVE = r"\n[ \t]*#[ \t]*(?P<keyword>\w+)(?P<rest>(?:.*\\\n)*.*)"
_TOKEN = re.compile(rf"\{{|\}}|{_DIRECTIVE}|{C_LITERAL}")
_INCLUDED = re.compile(r'\s*[<"]([^>"]+)')
_NAMESPACE = re.compile(r"\bnamespace\b([\w\s:]*)$")
# A pattern that starts with its letters, and not with \b, is found several times as fast.
EXPORT = r"(?:TORCH_(?<!\wTORCH_)\w*API|C10_(?<!\wC10_)(?:EXPORT|\w*API))\b"
_EXPORTED_NAME = re.compile(rf"{EXPORT}[^;{{}}()#]*?\b(\w+)\s*\(")
_BEFORE_NAME = re.compile(r"[&*>]")
_NO_LINKER_SYMBOL = re.compile(r"\b(?:static|inline|template)\b")

Branches = tuple[tuple[int, int], ...]
"""The `#if` branches around a place, outermost first: the line of the `#if`, and that of the branch."""


@dataclass(frozen=True)
class Place:
    line: int
    branches: Branches

    def always_precedes(self, other: "Place") -> bool:
        return self.line < other.line and other.branches[: len(self.branches)] == self.branches

    def may_precede(self, other: "Place") -> bool:
        taken = dict(other.branches)
        return self.line < other.line and all(taken.get(start, arm) == arm for start, arm in self.branches)


@dataclass(frozen=True)
class Include:
    header: str
    place: Place
    may_be_followed: bool
    """Whether the next line can take another include: it is in no scope and no comment."""


@dataclass(frozen=True)
class Definition:
    signature: Signature
    place: Place


@dataclass
class Outline:
    includes: list[Include] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    operator_blocks: list[Place] = field(default_factory=list)
    """The directives that open a branch for per-operator headers, with the branches around their `#if`."""
    exported: set[str] = field(default_factory=set)
    """The names that the file declares or defines with an export macro."""


def read_outline(text: str) -> Outline:
    return _Reader(text).read()


@dataclass
class _Conditional:
    line: int
    arm: int
    scopes: list[str | None]
    otherwise_per_operator: bool
    after: list[str | None] | None = None
    """The scopes as an earlier branch left them, if it changed them."""


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = "\n" + text
        self._code = code = without_dead_branches(without_comments("any.cpp", self._text), _ON, _OFF)
        self._outline = Outline(exported=set(_EXPORTED_NAME.findall(code)))
        self._scopes: list[str | None] = []
        """A namespace's name for each open brace, or None where nothing inside can be a kernel."""
        self._conditionals: list[_Conditional] = []
        self._statement = 0
        self._counted = (0, 0)

    def read(self) -> Outline:
        for token in _TOKEN.finditer(self._code):
            if token[0] == "{":
                self._scopes.append(None if None in self._scopes else self._open(token.start()))
            elif token[0] == "}":
                del self._scopes[-1:]
                if None not in self._scopes and not self._in_parameters(token.start()):
                    self._statement = token.end()
            elif token["keyword"]:
                self._directive(token["keyword"], token["rest"], token.start() + 1)
                if not self._in_parameters(token.start()):
                    self._statement = token.end()
        return self._outline

    def _in_parameters(self, offset: int) -> bool:
        """True at a default argument such as `= {}`, which ends no statement."""
        start = max(self._statement, self._code.rfind(";", self._statement, offset))
        return self._code.count("(", start, offset) > self._code.count(")", start, offset)

    def _place(self, offset: int) -> Place:
        counted, line = self._counted
        line += self._code.count("\n", counted, offset) - self._code.count("\n", offset, counted)
        self._counted = (offset, line)
        return Place(line, tuple((each.line, each.arm) for each in self._conditionals))

    def _open(self, brace: int) -> str | None:
        if self._in_parameters(brace):
            return None
        start = max(self._statement, self._code.rfind(";", self._statement, brace) + 1)
        head = self._code[start:brace]
        self._statement = brace + 1
        if "namespace" in head and (namespace := _NAMESPACE.search(head)):
            return "".join(namespace[1].split()) or None
        call = split_call(head.rstrip().removesuffix("noexcept"))
        if call and call[0].strip():
            before = call[0].rstrip()
            name = _BEFORE_NAME.split(before.rsplit(None, 1)[-1])[-1]
            # A macro call above the function may lack its semicolon.
            if not _NO_LINKER_SYMBOL.search(before.rpartition(")")[2]):
                qualified = "::".join(filter(None, (*self._scopes, name)))
                place = self._place(start + len(before))
                self._outline.definitions.append(Definition(signature(qualified, call[1]), place))
        return None

    def _directive(self, keyword: str, rest: str, offset: int) -> None:
        place = self._place(offset)
        if keyword == "include" and (included := _INCLUDED.match(rest)):
            line = self._text[offset : self._text.find("\n", offset)]
            opens_comment = line.rfind("/*") > line.rfind("*/")
            self._outline.includes.append(Include(included[1], place, not (self._scopes or opens_comment)))
        elif keyword in ("if", "ifdef", "ifndef"):
            condition = ("!" if keyword == "ifndef" else "") + re.sub(r"\bdefined\b|[\s()]", "", rest)
            if condition == PER_OPERATOR and not self._scopes:
                self._outline.operator_blocks.append(place)
            negated = condition == f"!{PER_OPERATOR}"
            self._conditionals.append(_Conditional(place.line, place.line, self._scopes.copy(), negated))
        elif self._conditionals and keyword in ("else", "elif"):
            conditional = self._conditionals[-1]
            conditional.arm = place.line
            if conditional.otherwise_per_operator and keyword == "else" and not self._scopes:
                self._outline.operator_blocks.append(Place(place.line, place.branches[:-1]))
            # Each branch may open the same brace, and only one of them counts.
            if self._scopes != conditional.scopes:
                conditional.after, self._scopes = self._scopes, conditional.scopes.copy()
        elif self._conditionals and keyword == "endif":
            after = self._conditionals.pop().after
            if after is not None:
                self._scopes = after
