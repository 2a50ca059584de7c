"""Reads from CMake source whether a rule ships a file."""

import re

from rockwheel.formats.cmake.script import parse_commands

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def installs(code: str, name: str, *, generated: bool) -> bool:
    """Whether `code` has a rule for the file `name`.

    A `generated` file appears during the build. `if(EXISTS)` and `file(GLOB)` look for it at configure
    time, which is too early, so a rule that depends on them does not count.
    """
    if name not in code:
        return False
    mention = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
    variables: dict[str, str] = {}
    conditions: list[str] = []
    for each in parse_commands(code):
        command, written = each.name, " ".join(each.arguments)
        arguments = _VARIABLE.sub(lambda variable: variables.get(variable[1], variable[0]), written)
        first, *rest = arguments.split() or [""]
        if command == "if":
            conditions.append(arguments)
        elif command == "elseif":
            conditions[-1:] = [arguments]
        elif command == "endif":
            del conditions[-1:]
        elif command == "set":
            variables[first] = " ".join(rest)
        elif command == "foreach":
            variables[first] = " ".join(variables.get(word, word) for word in rest)
        elif command == "file" and first == "GLOB" and rest:
            variables[rest[0]] = "" if generated else " ".join(rest[1:])
        elif command == "install" and first in ("FILES", "PROGRAMS", "CODE") and mention.search(arguments):
            too_early = generated and any("EXISTS" in condition for condition in conditions)
            if not too_early:
                return True
    return False
