"""Finds the message that failed a build in its log, and names the cause if it is a known one.

A log also holds harmless errors from CMake's probes, command lines, and lines of source that a tool quotes.
So the cause is sought only in the failing message, and only among the tool's own words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from rockwheel import data
from rockwheel.core.errors import ToolError

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_MOST_LINES = 200
_LONGEST_LINE = 4000
_LINES_OF_AN_UNKNOWN_FAILURE = 20

# A compiler's diagnostic reads `a.cpp(2,1): error: text`, `a.hip:2:1: note: text` or `a.cpp(2): error C2065: text`.
_DIAGNOSTIC = re.compile(
    r"\S.*?(?:\(\d+(?:,\d+)?\) ?|:\d+(?::\d+)?): (?:fatal )?(?P<severity>error|warning|note|remark)"
    r"(?P<msvc_code> [A-Z]+\d+)?: (?P<text>.*)"
)
# Any other program begins with its name or its input's, as in `lld-link: error:` or `a.obj : error LNK2019:`.
_PROGRAM_ERROR = re.compile(
    r"(?:[A-Za-z]:)?[^\s:][^:]*: (?:fatal error|error|fatal)(?: [A-Z]+\d+)?:|(?:fatal )?error:|LLVM ERROR:"
)
# CMake runs the linker, rc and mt through a wrapper, which reports their failure like this.
_LINK_WRAPPER_ERROR = re.compile(r'(?:LINK|RC|MT)(?: Pass \d)?: command ".*" failed')
_CMAKE_ERROR = "CMake Error"
_CONFIGURED = "-- Build files have been written to"
_TRACEBACK = "Traceback (most recent call last):"
_INCLUDED_FROM = "In file included from "
_NINJA_FAILED = "FAILED:"
_NEXT_COMMAND = re.compile(r"\[\d+/\d+\]|FAILED:|ninja: (?:build stopped|no work)|\*\*\* ")
_NEXT_CMAKE_MESSAGE = re.compile(r"-- |CMake (?:Error|\w* ?Warning)")
_ERROR_COUNT = re.compile(r"\d+ (?:error|warning)s? .*generated")
_NUMBERED_SOURCE = re.compile(r"\s*\d* \|")
_CARET = re.compile(r"[\s~]*\^[\s~^]*")

_LLD_UNDEFINED = re.compile(
    r"^\S*lld-link\S*: error: undefined symbol: (?P<symbol>.+)(?P<users>(?:\n>>>.*)*)", re.M
)
_LLD_USER = re.compile(r"^>>> +(?:referenced by )?(?P<object>.+?\.obj)\)?(?::\((?P<caller>.+)\))?$", re.M)
_MSVC_UNDEFINED = re.compile(
    r"^(?P<object>\S.*?) : error LNK20(?:01|19): unresolved external symbol (?P<symbol>.+?)"
    r"(?: referenced in function (?P<caller>.+))?$",
    re.M,
)
_FUNCTION_NAME = re.compile(r"__(?:cdecl|stdcall|fastcall|vectorcall) ([\w:~]+)")


@dataclass(frozen=True)
class Diagnosis:
    """Says why a build failed and what to do about it."""

    cause: str
    fix: str


def explain_failure(log: Path, code: int) -> ToolError:
    """Return the error for a build that ended with this exit code, with the failing tool's whole message."""
    lines = _COLOUR.sub("", log.read_text(encoding="utf-8", errors="replace")).splitlines()
    excerpt = failing_message(lines)
    message = f"The build failed (exit code {code}):\n{_fit_for_display(excerpt)}"
    where = f"The full log is {log}"
    diagnosis = diagnose(excerpt)
    if diagnosis is None:
        return ToolError(message, f"Correct that error and run again; compiled work is kept. {where}")
    return ToolError(f"{message}\nCause: {diagnosis.cause}", f"{diagnosis.fix} {where}")


def failing_message(lines: Sequence[str]) -> list[str]:
    """Return the lines of the message that failed the build, or the log's last lines if none stands out."""
    failed_commands = _indexes_starting_with(lines, _NINJA_FAILED)
    if failed_commands:
        return _message_of_failed_command(lines[failed_commands[0] :])
    # An error that was printed during a configure that succeeded came from a harmless probe.
    configured = _indexes_starting_with(lines, _CONFIGURED)
    if configured:
        lines = lines[configured[-1] :]
    cmake_errors = _indexes_starting_with(lines, _CMAKE_ERROR)
    if cmake_errors:
        return _cmake_message(lines, cmake_errors[0])
    # setuptools runs the compiler itself, and its traceback only says that the command failed.
    message = _first_error(lines)
    tracebacks = _indexes_starting_with(lines, _TRACEBACK)
    if not message and tracebacks:
        message = _exception(lines[tracebacks[-1] :])
    return message or [line for line in lines if line.strip()][-_LINES_OF_AN_UNKNOWN_FAILURE:]


def _indexes_starting_with(lines: Sequence[str], prefix: str) -> list[int]:
    return [index for index, line in enumerate(lines) if line.startswith(prefix)]


def _message_of_failed_command(lines: Sequence[str]) -> list[str]:
    """Return a command's error. ninja prints a `FAILED:` line, then the command line, and then its output."""
    output = _until_next_command(lines[2:])
    message = _first_error(output)
    if message:
        return message
    rest = lines[2 + len(output) :]
    nested_failures = _indexes_starting_with(rest, _NINJA_FAILED)
    # An external project runs a ninja of its own, whose progress lines come before its error.
    if nested_failures and re.search(r"-stamp[\\/].*-(?:build|install)\b", lines[0]):
        return _message_of_failed_command(rest[nested_failures[0] :])
    tracebacks = _indexes_starting_with(output, _TRACEBACK)
    if tracebacks:
        return [lines[0], *_exception(output[tracebacks[-1] :])]
    return [lines[0], *output]


def _until_next_command(lines: Sequence[str]) -> list[str]:
    end = next((index for index, line in enumerate(lines) if _NEXT_COMMAND.match(line)), len(lines))
    return list(lines[:end])


def _first_error(lines: Sequence[str]) -> list[str]:
    """Return the first error message of CMake, a compiler or another program, or [] if there is none."""
    for index, line in enumerate(lines):
        if _is_quoted_source(lines, index):
            continue
        if line.startswith(_CMAKE_ERROR):
            return _cmake_message(lines, index)
        diagnostic = _DIAGNOSTIC.match(line)
        if diagnostic:
            if diagnostic["severity"] == "error":
                return _compiler_message(lines, index)
        elif _PROGRAM_ERROR.match(line) or _LINK_WRAPPER_ERROR.match(line):
            return [line, *_until_next_command(lines[index + 1 :])]
    return []


def _compiler_message(lines: Sequence[str], error_index: int) -> list[str]:
    """Return a compiler's error with the includes that led to it, the source that it quotes, and its notes."""
    start = error_index
    while start > 0 and lines[start - 1].startswith(_INCLUDED_FROM):
        start -= 1
    message = list(lines[start : error_index + 1])
    following = _until_next_command(lines[error_index + 1 :])
    for index, line in enumerate(following):
        if not _is_quoted_source(following, index):
            diagnostic = _DIAGNOSTIC.match(line)
            if _ERROR_COUNT.match(line) or (diagnostic and diagnostic["severity"] != "note"):
                break
        message.append(line)
    while message[-1].startswith(_INCLUDED_FROM):  # These lines introduce the next diagnostic.
        message.pop()
    return message


def _cmake_message(lines: Sequence[str], start: int) -> list[str]:
    """Return a CMake error with all its paragraphs and its call stack."""
    message = [lines[start]]
    for line in _until_next_command(lines[start + 1 :]):
        if _NEXT_CMAKE_MESSAGE.match(line) or line.startswith(_TRACEBACK):
            break
        message.append(line)
    return message


def _exception(traceback: Sequence[str]) -> list[str]:
    """Return a Python traceback from its innermost frame to the end of the exception's message."""
    traceback = _until_next_command(traceback)
    frames = _indexes_starting_with(traceback, '  File "')
    return traceback[frames[-1] :] if frames else traceback


def _is_quoted_source(lines: Sequence[str], index: int) -> bool:
    """Return whether a line is source code: numbered, above a caret, or under a frame of a traceback."""
    above_caret = index + 1 < len(lines) and _CARET.fullmatch(lines[index + 1])
    under_frame = (
        index > 0 and lines[index - 1].lstrip().startswith('File "') and lines[index].startswith("    ")
    )
    return bool(_NUMBERED_SOURCE.match(lines[index]) or above_caret or under_frame)


def _fit_for_display(lines: Sequence[str]) -> str:
    """Join the lines that are not empty. Only a message of hundreds of lines is shortened, in its middle."""
    shown = [
        line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."
        for line in lines
        if line.strip()
    ]
    if len(shown) > _MOST_LINES:
        half = _MOST_LINES // 2
        shown[half:-half] = [f"... The log has {len(shown) - _MOST_LINES} more lines here."]
    return "\n".join(shown)


def diagnose(message: Sequence[str]) -> Diagnosis | None:
    """Return the cause and fix of a failing message, or None if it is not a known failure.

    `data/known_failures.toml` describes the three kinds of text that its patterns are tried on.
    """
    # CMake indents the output of the tools that it has run.
    own_words = [line.strip() for index, line in enumerate(message) if not _is_quoted_source(message, index)]
    texts: dict[str, list[str]] = {"program": [], "compiler": [], "cmake": []}
    for line in own_words:
        diagnostic = _DIAGNOSTIC.match(line)
        if diagnostic is None or diagnostic["msvc_code"]:
            texts["program"].append(line)
        elif diagnostic["severity"] == "error":
            texts["compiler"].append(diagnostic["text"])
    if own_words and own_words[0].startswith(_CMAKE_ERROR):
        texts["cmake"].append(" ".join(" ".join(own_words).split()))

    for failure in data.load("known_failures")["failure"]:
        for kind, candidates in texts.items():
            if any(re.match(pattern, text) for pattern in failure.get(kind, ()) for text in candidates):
                return Diagnosis(failure["cause"], failure["fix"])
    return _diagnose_undefined_symbol("\n".join(own_words))


def _diagnose_undefined_symbol(message: str) -> Diagnosis | None:
    """Name the first symbol that lld-link or link.exe could not find, and the code that uses it."""
    undefined = _LLD_UNDEFINED.search(message)
    if undefined:
        user = _LLD_USER.search(undefined["users"])
    else:
        undefined = user = _MSVC_UNDEFINED.search(message)
    if undefined is None:
        return None

    symbol, caller = _short_name(undefined["symbol"]), "The code"
    if user:
        # A member of a static library is written as `library.lib(file.obj)`.
        caller = PureWindowsPath(user["object"].rpartition("(")[2]).name.removesuffix(".obj")
        if user["caller"]:
            caller = f"{_short_name(user['caller'])} in {caller}"

    if "__declspec(dllimport)" in undefined["symbol"]:
        return Diagnosis(
            f"{caller} imports {symbol}, which no DLL in this link exports.",
            "Link the library that defines it, and give its declaration there an export macro such as TORCH_API. "
            "If this build leaves its definition out, guard the call with the same condition.",
        )
    if re.search(r"_ck\b", symbol):
        return Diagnosis(
            f"{caller} calls {symbol}, a part of Composable Kernel that this build left out.",
            "Guard the call with `#if defined(USE_ROCM_CK_GEMM)`. If it has that guard, as when gfx1250 is "
            "the only target, pass --env USE_ROCM_CK_GEMM=OFF.",
        )
    return Diagnosis(
        f"{caller} uses {symbol}, which no file or library in this link defines.",
        "If this build leaves its definition out, guard the call with the same condition (#if). "
        "Otherwise add the source file or the library that defines it to the CMake target.",
    )


def _short_name(signature: str) -> str:
    """Return a function's qualified name without its types, or any other symbol as the linker wrote it."""
    name = _FUNCTION_NAME.search(signature)
    return name[1] if name else signature.removeprefix("__declspec(dllimport) ")
