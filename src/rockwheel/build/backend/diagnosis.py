"""Finds the first real error in a build log, and its cause where we know it."""

import re
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import ToolError

_ERROR = re.compile(r"(?:^|[\s:])(?:fatal )?error(?: [A-Z]+\d+)?\s?:|^CMake Error|^LLVM ERROR", re.IGNORECASE)
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b")
_NEXT_MESSAGE = re.compile(
    r"^\[\d+/\d+\]|^FAILED:|^ninja:|^-- |^\*\*\* |^\d+ (?:error|warning)|^In file included"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTEXT = 6


def explain_failure(log: Path, code: int) -> ToolError:
    lines = _COLOUR.sub("", log.read_text(encoding="utf-8", errors="replace")).splitlines()
    # Configure logs hold harmless errors from probes. Ninja names the command that really failed.
    failed = next((index for index, line in enumerate(lines) if line.startswith("FAILED:")), 0)
    fatal = next((index for index, line in enumerate(lines) if line.startswith("CMake Error")), 0)
    tail = lines[failed or fatal :]
    message = f"The build failed (exit code {code}):\n{first_error(tail)}"
    where = f"The full log is {log}"
    text = "\n".join(tail)
    for known in data.load("known_failures")["failure"]:
        if re.search(known["pattern"], text):
            return ToolError(f"{message}\nCause: {known['cause']}", f"{known['fix']} {where}")
    return ToolError(message, f"Correct that error and run again; compiled work is kept. {where}")


def first_error(lines: list[str]) -> str:
    for pattern in (_ERROR, _EXCEPTION):
        for start, line in enumerate(lines):
            if pattern.search(line):
                shown = [line]
                for following in lines[start + 1 : start + _CONTEXT]:
                    if _NEXT_MESSAGE.search(following) or pattern.search(following):
                        break
                    shown.append(following)
                return "\n".join(text[:400] for text in shown if text.strip())
    return "\n".join([line[:400] for line in lines if line.strip()][-_CONTEXT:])
