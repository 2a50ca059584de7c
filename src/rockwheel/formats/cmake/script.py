"""Splits CMake code into commands and their arguments. Variables stay unexpanded."""

import re
from dataclasses import dataclass

TOKEN = re.compile(
    r"""
      \#\[(?P<fence>=*)\[.*?\](?P=fence)\]               # a bracket comment
    | \#[^\n]*                                           # a line comment
    | \[(?P<level>=*)\[(?P<bracket>.*?)\](?P=level)\]    # a bracket argument, which has no escapes
    | "(?P<quoted>(?:[^"\\]|\\.)*)"
    | (?P<parenthesis>[()])
    | (?P<bare>(?:[^\s()"\#\\]|\\.)+)                    # a command's name, or an unquoted argument
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPED_SIGN = re.compile(r"\\(\W)")


@dataclass(frozen=True)
class Command:
    """Holds one call in CMake code. The name is in lower case, and the arguments have lost their quotes."""

    name: str
    arguments: tuple[str, ...]


def parse_commands(code: str) -> list[Command]:
    """Return the commands of CMake code in order. Comments, and parentheses between arguments, are left out."""
    commands = []
    name = ""
    arguments: list[str] = []
    open_parentheses = 0
    for token in TOKEN.finditer(code):
        kind = token.lastgroup
        if token["parenthesis"] == "(":
            open_parentheses += 1
        elif token["parenthesis"] == ")":
            open_parentheses = max(0, open_parentheses - 1)
            if open_parentheses == 0:
                commands.append(Command(name.lower(), tuple(arguments)))
                arguments = []
        elif kind in ("bare", "quoted", "bracket"):
            word = token[kind] if kind == "bracket" else _ESCAPED_SIGN.sub(r"\1", token[kind])
            if open_parentheses:
                arguments.append(word)
            else:
                name = word
    return commands
