"""Tells from a CMake script's text whether it has an install rule for a file."""

import re
from collections.abc import Mapping

from rockwheel.formats.cmake.script import parse_commands

_VARIABLE_REFERENCE = re.compile(r"\$\{(\w+)\}")
_RULES_FOR_FILES = ("FILES", "PROGRAMS", "CODE")


def has_install_rule(script: str, file_name: str, *, generated: bool) -> bool:
    """Return whether an `install` command of the script names the file, directly or through variables.

    A `generated` file appears only during the build. `if(EXISTS)` and `file(GLOB)` look for it at configure
    time, which is too early, so a rule that depends on either does not count.
    """
    if file_name not in script:
        return False
    mention = re.compile(rf"(?<![\w.-]){re.escape(file_name)}(?![\w.-])")
    variables: dict[str, str] = {}
    open_conditions: list[str] = []
    for command in parse_commands(script):
        arguments = _expand(" ".join(command.arguments), variables)
        first, *rest = arguments.split() or [""]
        if command.name == "if":
            open_conditions.append(arguments)
        elif command.name == "elseif" and open_conditions:
            open_conditions[-1] = arguments
        elif command.name == "endif" and open_conditions:
            open_conditions.pop()
        elif command.name == "set":
            variables[first] = " ".join(rest)
        elif command.name == "foreach":
            # The loop's variable stands for all its items at once. `IN LISTS` names variables without `${}`.
            variables[first] = " ".join(variables.get(word, word) for word in rest)
        elif command.name == "file" and first == "GLOB" and rest:
            variable, *patterns = rest
            variables[variable] = "" if generated else " ".join(patterns)
        elif command.name == "install" and first in _RULES_FOR_FILES and mention.search(arguments):
            looks_too_early = generated and any("EXISTS" in condition for condition in open_conditions)
            if not looks_too_early:
                return True
    return False


def _expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace each `${NAME}` whose variable is known, and leave the others as they are."""
    return _VARIABLE_REFERENCE.sub(lambda reference: variables.get(reference[1], reference[0]), text)
