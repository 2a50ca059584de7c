"""Reads what ninja knows about a build folder: which output is made from what, and how long it took.

Paths are absolute or relative to the build folder. Outputs are spelled as in ninja's logs, with forward slashes.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from rockwheel.formats.errors import FormatError

LOG = ".ninja_log"
DEPS_LOG = ".ninja_deps"

# This matches the outputs and inputs of a `build` statement, and the indented variables below it.
_BUILD_STATEMENT = re.compile(r"^build ((?:[^$:\n]+|\$.)*): \S+(.*)((?:\n .*)*)", re.MULTILINE)
# CMake sets flags for each statement, and PyTorch's extension builder for the whole file.
_STATEMENT_FLAGS = re.compile(r"^ +(?:\w*FLAGS|INCLUDES|LINK_LIBRARIES) = (.*)", re.MULTILINE)
_FILE_FLAGS = re.compile(r"^\w*flags = (.*)", re.MULTILINE)
# CMake lists a generated file a second time, behind this variable, which stands for the build folder.
_BUILD_FOLDER_VARIABLE = "${cmake_ninja_workdir}"
_PATH = re.compile(r"(?:[^$ |]+|\$.)+")
_ESCAPED_CHARACTER = re.compile(r"\$([ :$])")
_DEPS_HEADING = re.compile(r"(?P<output>.+): (?:#deps (?P<count>\d+), .*|deps not found)")


@dataclass(frozen=True)
class Edge:
    """Describes one command of build.ninja."""

    outputs: list[str]
    inputs: list[str]
    """These are the declared inputs. They leave out the headers, which only the compiler knows."""
    flags: list[str]
    """Each text holds several compiler or linker options, quoted as on a command line."""


class LogEntry(NamedTuple):
    """Describes one run of a command. Times are milliseconds since that run of ninja began."""

    start: int
    end: int
    modified: str
    output: str
    command_hash: str


def read_edges(folder: Path) -> list[Edge]:
    """Return the commands of a folder's build.ninja, or none if there is no such file."""
    return _parse_edges(_read_if_present(folder / "build.ninja"))


def read_outputs(folder: Path) -> set[str]:
    """Return every file that a folder's build.ninja knows how to make."""
    return {output for edge in read_edges(folder) for output in edge.outputs}


def needed_for(folder: Path, targets: Iterable[str]) -> set[str]:
    """Return these targets and every file that they are made from, directly or through others."""
    inputs_by_output = {output: edge.inputs for edge in read_edges(folder) for output in edge.outputs}
    needed = set()
    pending = list(targets)
    while pending:
        path = log_spelling(pending.pop())
        if path not in needed:
            needed.add(path)
            pending += inputs_by_output.get(path, ())
    return needed


def log_spelling(path: str) -> str:
    """Return a path as ninja's logs spell it. On Windows, build.ninja has backslashes."""
    return posixpath.normpath(path.replace("\\", "/"))


def phony_statement(name: str, inputs: Iterable[str]) -> str:
    """Return the line of a manifest that gives these files one name to build them by."""
    escaped = [re.sub(r"[ :$]", r"$\g<0>", path) for path in inputs]
    return f"build {name}: phony {' '.join(escaped)}\n"


def read_log(folder: Path) -> Iterator[LogEntry]:
    """Yield the entries of a folder's log, oldest first. A line that a kill cut short is passed over."""
    for line in _read_if_present(folder / LOG).splitlines():
        with suppress(ValueError):
            start, end, modified, output, command_hash = line.split("\t")
            yield LogEntry(int(start), int(end), modified, output, command_hash)


def parse_deps(lines: Iterable[bytes]) -> Iterator[tuple[str, list[str]]]:
    """Yield each output with the headers that its compile read, from the lines that `ninja -t deps` prints."""
    # PyTorch's listing has millions of lines, and only thousands of different ones.
    read_header = cache(lambda line: line.strip().decode(errors="surrogateescape"))
    output = None
    headers: list[str] = []
    for line in lines:
        if line.startswith(b"    "):
            headers.append(read_header(line))
        elif line.strip():
            heading = _DEPS_HEADING.fullmatch(line.rstrip().decode(errors="surrogateescape"))
            if not heading:
                raise FormatError(f"`ninja -t deps` printed a line that names no output: {line!r}")
            if output:
                yield output, headers
            output = heading["output"] if heading["count"] else None
            headers = []
    if output:
        yield output, headers


@lru_cache(maxsize=1)  # A build asks several times, and PyTorch's file has megabytes.
def _parse_edges(text: str) -> list[Edge]:
    file_flags = [_unescape(flags) for flags in _FILE_FLAGS.findall(text)]
    edges = []
    for outputs, inputs, variables in _BUILD_STATEMENT.findall(text):
        # What follows `||` only orders the commands, and is not read.
        read_inputs = inputs.partition(" || ")[0]
        flags = [_unescape(flags) for flags in _STATEMENT_FLAGS.findall(variables)]
        edges.append(Edge(_split_outputs(outputs), _split_paths(read_inputs), file_flags + flags))
    return edges


def _split_outputs(text: str) -> list[str]:
    """Return each output of a list once, as ninja's logs spell it."""
    paths = _split_paths(text.replace(_BUILD_FOLDER_VARIABLE, ""))
    return list(dict.fromkeys(map(log_spelling, paths)))


def _split_paths(text: str) -> list[str]:
    """Split a list of paths. A `|` only marks where the implicit ones start."""
    if "$" not in text:
        return text.replace("|", " ").split()
    return [_unescape(path) for path in _PATH.findall(text)]


def _unescape(text: str) -> str:
    return _ESCAPED_CHARACTER.sub(r"\1", text) if "$" in text else text


def _read_if_present(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="surrogateescape") if path.is_file() else ""
