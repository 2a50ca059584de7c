"""Finds the messages that failed a build in its log.

A log also holds harmless errors from CMake's probes, command lines, and lines of source that a tool quotes.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_MOST_LINES = 200
_LONGEST_LINE = 4000
_LINES_OF_AN_UNKNOWN_FAILURE = 20

# A compiler's diagnostic reads `a.cpp(2,1): error: text`, `a.hip:2:1: note: text` or `a.cpp(2): error C2065: text`.
DIAGNOSTIC = re.compile(
    r"(?P<file>\S.*?)(?:\((?P<line>\d+)(?:,\d+)?\) ?|:(?P<gnu_line>\d+)(?::\d+)?): "
    r"(?:fatal )?(?P<severity>error|warning|note|remark)(?P<msvc_code> [A-Z]+\d+)?: (?P<text>.*)"
)
# Any other program begins with its name or its input's, as in `lld-link: error:` or `a.obj : error LNK2019:`.
_PROGRAM_ERROR = re.compile(
    r"(?:[A-Za-z]:)?[^\s:][^:]*: (?:fatal error|error|fatal)(?: [A-Z]+\d+)?:|(?:fatal )?error:|LLVM ERROR:"
)
# CMake runs the linker, rc and mt through a wrapper, which reports their failure like this.
_LINK_WRAPPER_ERROR = re.compile(r'(?:LINK|RC|MT)(?: Pass \d)?: command ".*" failed')
CMAKE_ERROR = "CMake Error"
_CONFIGURED = "-- Build files have been written to"
_TRACEBACK = "Traceback (most recent call last):"
_INCLUDED_FROM = "In file included from "
_NINJA_FAILED = "FAILED:"
_NEXT_COMMAND = re.compile(r"\[\d+/\d+\]|FAILED:|ninja: (?:build stopped|no work)|\*\*\* ")
_NEXT_CMAKE_MESSAGE = re.compile(r"-- |CMake (?:Error|\w* ?Warning)")
_ERROR_COUNT = re.compile(r"\d+ (?:error|warning)s? .*generated")
_NUMBERED_SOURCE = re.compile(r"\s*\d* \|")
_CARET = re.compile(r"[\s~]*\^[\s~^]*")
# An object's name may have spaces. Any other command may have several outputs, of which the first will do.
_FAILED_OUTPUT = re.compile(r"FAILED: (?:\[code=-?\d+\] )?(?P<output>.+?\.obj(?= |$)|\S*)")
_GAVE_UP = "too many errors emitted"


@dataclass(frozen=True)
class CompileError:
    """Describes one error of a command that ninja ran. The field names are the keys of the JSON."""

    file: str | None
    """This and the line are None for an error that has no place in a source, such as the linker's."""
    line: int | None
    summary: str
    message: str
    """This is the whole message, with the source that it quotes and its notes."""
    outputs: tuple[str, ...]
    """The error failed these files of the build folder, which `--cmake-target` can name."""


def read_lines(log: Path) -> list[str]:
    """Return a log's lines without their colours, or none if there is no log."""
    text = log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""
    return _COLOUR.sub("", text).splitlines()


def distinct_errors(lines: Sequence[str]) -> list[CompileError]:
    """Return each error of each failed command, in the log's order.

    An error in a header recurs in every object that includes it, and a kernel's for every GPU target. Such an
    error is listed once.
    """
    errors: dict[tuple[str | None, int | None, str], CompileError] = {}
    for start in _indexes_starting_with(lines, _NINJA_FAILED):
        failed = _FAILED_OUTPUT.match(lines[start])
        output = failed["output"] if failed else ""
        messages = list(_each_error(_until_next_command(lines[start + 2 :])))
        for message in messages or [_message_of_failed_command(lines[start:])]:
            error = _describe(message)
            known = errors.setdefault((error.file, error.line, error.summary), error)
            if output not in known.outputs:
                errors[error.file, error.line, error.summary] = replace(
                    known, outputs=(*known.outputs, output)
                )
    return list(errors.values())


def _each_error(output: Sequence[str]) -> Iterator[list[str]]:
    """Yield the lines of each error that a compiler or a linker has printed."""
    starts = [index for index in range(len(output)) if _starts_an_error(output, index)]
    for start, end in zip(starts, [*starts[1:], len(output)], strict=False):
        if _GAVE_UP not in output[start]:
            is_compilers = DIAGNOSTIC.match(output[start])
            yield _compiler_message(output[:end], start) if is_compilers else list(output[start:end])


def _starts_an_error(lines: Sequence[str], index: int) -> bool:
    if is_quoted_source(lines, index):
        return False
    diagnostic = DIAGNOSTIC.match(lines[index])
    return diagnostic["severity"] == "error" if diagnostic else bool(_PROGRAM_ERROR.match(lines[index]))


def _describe(message: Sequence[str]) -> CompileError:
    """Return the error that a message tells of, with no outputs yet."""
    whole = fit_for_display(message)
    for line in message:
        diagnostic = DIAGNOSTIC.match(line)
        if diagnostic and diagnostic["severity"] == "error":
            file = posixpath.normpath(diagnostic["file"].replace("\\", "/"))
            number = int(diagnostic["line"] or diagnostic["gnu_line"])
            return CompileError(file, number, diagnostic["text"], whole, ())
    return CompileError(None, None, summary_of(message), whole, ())


def summary_of(message: Sequence[str]) -> str:
    """Return the gist of a failing message as one line."""
    lines = [line for line in message if line.strip()] or [""]
    if lines[0].startswith(CMAKE_ERROR):
        return " ".join(" ".join(lines).partition("Call Stack")[0].split())
    errors = [line for index, line in enumerate(lines) if _starts_an_error(lines, index)]
    if errors:
        return errors[0].strip()
    # An exception's name and text follow its indented frames.
    frames = _indexes_starting_with(lines, '  File "')
    exception = [line for line in lines[frames[-1] :] if not line.startswith(" ")] if frames else []
    if exception:
        return exception[0]
    return lines[0].strip() if lines[0].startswith(_NINJA_FAILED) else lines[-1].strip()


def failing_message(lines: Sequence[str]) -> list[str]:
    """Return the lines of the message that failed the build, or the log's last lines if none stands out."""
    failed_commands = _indexes_starting_with(lines, _NINJA_FAILED)
    if failed_commands:
        return _message_of_failed_command(lines[failed_commands[0] :])
    # An error that was printed during a configure that succeeded came from a harmless probe.
    configured = _indexes_starting_with(lines, _CONFIGURED)
    if configured:
        lines = lines[configured[-1] :]
    cmake_errors = _indexes_starting_with(lines, CMAKE_ERROR)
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
        if is_quoted_source(lines, index):
            continue
        if line.startswith(CMAKE_ERROR):
            return _cmake_message(lines, index)
        diagnostic = DIAGNOSTIC.match(line)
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
        if not is_quoted_source(following, index):
            diagnostic = DIAGNOSTIC.match(line)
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


def is_quoted_source(lines: Sequence[str], index: int) -> bool:
    """Return whether a line is source code: numbered, above a caret, or under a frame of a traceback."""
    above_caret = index + 1 < len(lines) and _CARET.fullmatch(lines[index + 1])
    under_frame = (
        index > 0 and lines[index - 1].lstrip().startswith('File "') and lines[index].startswith("    ")
    )
    return bool(_NUMBERED_SOURCE.match(lines[index]) or above_caret or under_frame)


def fit_for_display(lines: Sequence[str]) -> str:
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
