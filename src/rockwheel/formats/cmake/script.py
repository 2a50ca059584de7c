"""Splits CMake code into commands and their arguments. Variables stay unexpanded."""

import re
from dataclasses import dataclass

TOKEN = re.compile(
    r"""\#\[(?P<fence>=*)\[.*?\](?P=fence)\] | \#[^\n]*
      | \[(?P<level>=*)\[(?P<bracket>.*?)\](?P=level)\]
      | "(?P<quoted>(?:[^"\\]|\\.)*)"
      | (?P<parenthesis>[()])
      | (?P<bare>(?:[^\s()"\#\\]|\\.)+)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(\W)")


@dataclass(frozen=True)
class Command:
    name: str
    arguments: tuple[str, ...]


def parse_commands(code: str) -> list[Command]:
    commands = []
    name, depth = "", 0
    arguments: list[str] = []
    for token in TOKEN.finditer(code):
        kind = token.lastgroup
        if kind == "parenthesis":
            depth = max(0, depth + (1 if token[0] == "(" else -1))
            if depth == 0:
                commands.append(Command(name.lower(), tuple(arguments)))
                arguments = []
        elif kind in ("bare", "quoted", "bracket"):
            word = token[kind] if kind == "bracket" else _ESCAPE.sub(r"\1", token[kind])
            if depth:
                arguments.append(word)
            else:
                name = word
    return commands
