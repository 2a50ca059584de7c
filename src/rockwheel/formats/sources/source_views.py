"""Source text as the build sees it. What does not count is blanked, so that every offset stays valid."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from rockwheel.formats.cmake import script as cmake_script

_DOUBLE_QUOTED = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_SINGLE_QUOTED = r"'[^'\\\n]*(?:\\.[^'\\\n]*)*'"
_RAW_STRING = r'"(?<=R")(?P<fence>\w*)\([\s\S]*?\)(?P=fence)"'
C_LITERAL = rf"{_RAW_STRING}|{_DOUBLE_QUOTED}|'(?:\\.|[^'\n])'"
# Strings are matched too, so that a comment sign inside one starts no comment.
_C = re.compile(rf"//[^\n]*|/\*.*?\*/|{C_LITERAL}", re.DOTALL)
_PYTHON = re.compile(rf"#[^\n]*|\"\"\".*?\"\"\"|'''.*?'''|{_DOUBLE_QUOTED}|{_SINGLE_QUOTED}", re.DOTALL)
_TOKENS = {
    **dict.fromkeys((".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hip", ".hpp"), _C),
    **dict.fromkeys((".py", ".toml"), _PYTHON),
    **dict.fromkeys((".cmake", "cmakelists.txt"), cmake_script.TOKEN),
}
_CONDITIONAL = re.compile(r"\n[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b((?:.*\\\n)*.*)")


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_comments(file: str, text: str) -> str:
    path = PurePosixPath(file.lower())
    tokens = _TOKENS.get(path.suffix) or _TOKENS.get(path.name)
    if tokens is None:
        return text
    sign = "/" if tokens is _C else "#"
    return tokens.sub(lambda token: _blank(token[0]) if token[0].startswith(sign) else token[0], text)


@lru_cache(maxsize=8)
def without_dead_branches(code: str, defined: tuple[str, ...], undefined: tuple[str, ...] = ()) -> str:
    """Blank the `#if` branches that these macros rule out. A branch that depends on other macros stays."""
    known = {**dict.fromkeys(("1", *defined), True), **dict.fromkeys(("0", *undefined), False)}
    code = "\n" + code
    pieces, position = [], 0
    live: list[bool] = []
    settled: list[bool] = []
    for directive in _CONDITIONAL.finditer(code):
        body = code[position : directive.start()]
        pieces += [body if all(live) else _blank(body), directive[0]]
        position = directive.end()
        keyword, condition = directive.groups()
        if keyword.startswith("if"):
            prefix = {"if": "", "ifdef": "defined ", "ifndef": "!defined "}[keyword]
            value = _evaluate(prefix + condition, known)
            live.append(value is not False)
            settled.append(value is True)
        elif live and keyword == "endif":
            del live[-1], settled[-1]
        elif live:
            value = keyword == "else" or _evaluate(condition, known)
            live[-1] = not settled[-1] and value is not False
            settled[-1] |= value is True
    return "".join([*pieces, code[position:]])[1:]


def _evaluate(condition: str, known: Mapping[str, bool]) -> bool | None:
    """None where the answer depends on a macro that we do not know."""

    def term(text: str) -> bool | None:
        name = text.lstrip("!")
        if name not in known:
            return None
        return known[name] != bool(text.count("!") % 2)

    def combine(values: list[bool | None], decisive: bool) -> bool | None:
        return decisive if decisive in values else None if None in values else not decisive

    def flat(text: str) -> bool | None:
        terms = [[term(part) for part in option.split("&&")] for option in text.split("||")]
        return combine([combine(option, False) for option in terms], True)

    condition, groups = re.sub(r"\bdefined\b|\(\)|[\s\\]", "", condition), 1
    while groups:
        condition, groups = re.subn(
            r"\(([^()]*)\)", lambda group: {True: "1", False: "0", None: "?"}[flat(group[1])], condition
        )
    return flat(condition)
