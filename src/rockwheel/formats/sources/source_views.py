"""Shows source code as a compiler sees it: without comments, or without the `#if` branches that it skips.

What is left out becomes spaces, so an offset or a line number in the result holds in the original too.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from rockwheel.formats.cmake import script as cmake_script

_DOUBLE_QUOTED = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_SINGLE_QUOTED = r"'[^'\\\n]*(?:\\.[^'\\\n]*)*'"
_RAW_STRING = r'"(?<=R")(?P<fence>\w*)\([\s\S]*?\)(?P=fence)"'
C_LITERAL = rf"{_RAW_STRING}|{_DOUBLE_QUOTED}|'(?:\\.|[^'\n])'"
"""This pattern matches a string or a character literal of C++."""

# These match strings as well as comments, so that a comment sign inside a string starts no comment.
_C_TOKEN = re.compile(rf"//[^\n]*|/\*.*?\*/|{C_LITERAL}", re.DOTALL)
_PYTHON_TOKEN = re.compile(rf"#[^\n]*|\"\"\".*?\"\"\"|'''.*?'''|{_DOUBLE_QUOTED}|{_SINGLE_QUOTED}", re.DOTALL)
_TOKEN_BY_SUFFIX_OR_NAME = {
    **dict.fromkeys((".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hip", ".hpp"), _C_TOKEN),
    **dict.fromkeys((".py", ".toml"), _PYTHON_TOKEN),
    **dict.fromkeys((".cmake", "cmakelists.txt"), cmake_script.TOKEN),
}

# A pattern that starts with a line feed is found much faster than one that starts with `^`.
_CONDITIONAL_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b((?:.*\\\n)*.*)")
_INNERMOST_PARENTHESES = re.compile(r"\(([^()]*)\)")
_SPELLING_OF_A_VALUE = {True: "1", False: "0", None: "?"}


def without_comments(file: str, text: str) -> str:
    """Blank the comments of C++, Python, TOML or CMake code. The name `file` tells which language it is."""
    path = PurePosixPath(file.lower())
    pattern = _TOKEN_BY_SUFFIX_OR_NAME.get(path.suffix) or _TOKEN_BY_SUFFIX_OR_NAME.get(path.name)
    if pattern is None:
        return text
    comment_sign = "/" if pattern is _C_TOKEN else "#"
    return pattern.sub(
        lambda token: _blank(token[0]) if token[0].startswith(comment_sign) else token[0], text
    )


@dataclass
class _OpenConditional:
    """Tracks an `#if` whose `#endif` has not been reached."""

    branch_may_be_taken: bool = True
    is_decided: bool = False
    """The current branch or an earlier one is certain to be taken, which rules out all later ones."""

    def enter_branch(self, condition: bool | None) -> None:
        self.branch_may_be_taken = not self.is_decided and condition is not False
        self.is_decided = self.is_decided or condition is True


@lru_cache(maxsize=8)
def without_dead_branches(code: str, defined: tuple[str, ...], undefined: tuple[str, ...] = ()) -> str:
    """Blank the `#if` branches that these macros rule out. A branch that depends on other macros stays."""
    macros = dict.fromkeys(("1", *defined), True) | dict.fromkeys(("0", *undefined), False)
    code = "\n" + code
    pieces = []
    position = 0
    conditionals: list[_OpenConditional] = []
    for directive in _CONDITIONAL_DIRECTIVE.finditer(code):
        body = code[position : directive.start()]
        is_live = all(conditional.branch_may_be_taken for conditional in conditionals)
        pieces += [body if is_live else _blank(body), directive[0]]
        position = directive.end()

        keyword, condition = directive.groups()
        if keyword.startswith("if"):
            conditionals.append(_OpenConditional())
        if not conditionals:
            continue
        if keyword == "endif":
            conditionals.pop()
        elif keyword == "else":
            conditionals[-1].enter_branch(True)
        else:
            negation = "!" if keyword == "ifndef" else ""
            conditionals[-1].enter_branch(_evaluate(negation + condition, macros))
    pieces.append(code[position:])
    return "".join(pieces).removeprefix("\n")


def _blank(text: str) -> str:
    """Replace every character but the line feeds with a space."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _evaluate(condition: str, macros: Mapping[str, bool]) -> bool | None:
    """Return the value of an `#if` condition, or None if it depends on a comparison or an unknown macro."""
    # `defined(X)`, `X()` and `X` all count as `X`.
    condition = re.sub(r"\bdefined\b|\(\)|[\s\\]", "", condition)
    while _INNERMOST_PARENTHESES.search(condition):
        condition = _INNERMOST_PARENTHESES.sub(
            lambda group: _SPELLING_OF_A_VALUE[_evaluate_flat(group[1], macros)], condition
        )
    return _evaluate_flat(condition, macros)


def _evaluate_flat(condition: str, macros: Mapping[str, bool]) -> bool | None:
    """Return the value of a condition made of `||`, `&&` and `!` without parentheses, or None if it is unknown."""
    alternatives = []
    for alternative in condition.split("||"):
        terms = [_evaluate_term(term, macros) for term in alternative.split("&&")]
        alternatives.append(_combine(terms, decisive_value=False))
    return _combine(alternatives, decisive_value=True)


def _evaluate_term(term: str, macros: Mapping[str, bool]) -> bool | None:
    """Return the value of a macro with any number of `!` before it, or None if the macro is unknown."""
    name = term.lstrip("!")
    if name not in macros:
        return None
    is_negated = term.count("!") % 2 == 1
    return not macros[name] if is_negated else macros[name]


def _combine(values: Sequence[bool | None], decisive_value: bool) -> bool | None:
    """Join values by `||`, which one True decides, or by `&&`, which one False decides. None means unknown."""
    if decisive_value in values:
        return decisive_value
    if None in values:
        return None
    return not decisive_value
