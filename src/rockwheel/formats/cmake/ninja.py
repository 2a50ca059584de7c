"""What ninja's files in a build folder say: which output read which file, and how long it took."""

import re
import struct
from array import array
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LOG = ".ninja_log"
_DEPS_HEADER = b"# ninjadeps\n\x04\0\0\0"
_IS_DEPS = 1 << 31
_EDGE = re.compile(r"^build ((?:[^$:\n]+|\$.)*): \S+(.*)$", re.MULTILINE)
_WORD = re.compile(r"(?:[^$ |]+|\$.)+")


@dataclass(frozen=True)
class Graph:
    """Paths are as ninja spells them: absolute, or relative to the build folder."""

    edges: list[tuple[list[str], list[str]]]
    """The outputs and inputs that build.ninja declares."""
    paths: list[str]
    headers: dict[int, Sequence[int]]
    """What each compile reported, by places in `paths`."""

    def inputs(self) -> set[str]:
        return {*self.paths, *(path for _, inputs in self.edges for path in inputs)}

    def outputs(self) -> set[str]:
        return {path for outputs, _ in self.edges for path in outputs}

    def readers(self, wanted: Set[str]) -> set[str]:
        """The outputs that were made from any of these files."""
        places = {place for place, path in enumerate(self.paths) if path in wanted}
        return {
            *(self.paths[output] for output, read in self.headers.items() if not places.isdisjoint(read)),
            *(path for outputs, inputs in self.edges if not wanted.isdisjoint(inputs) for path in outputs),
        }


def read_graph(folder: Path) -> Graph:
    """Empty where ninja has not run. As ninja does, it drops a damaged end of the log."""
    graph = Graph([], [], {})
    for outputs, inputs in _EDGE.findall(_read(folder / "build.ninja").decode(errors="replace")):
        graph.edges.append((_words(outputs), _words(inputs.partition(" || ")[0])))
    with suppress(struct.error, ValueError):
        for is_deps, record in _records(_read(folder / ".ninja_deps")):
            if not is_deps:
                graph.paths.append(record[:-4].rstrip(b"\0").decode(errors="replace"))
            elif (numbers := array("I", record)) and numbers[0] < len(graph.paths):
                graph.headers[numbers[0]] = numbers[3:]
    return graph


def read_outputs(folder: Path) -> set[str]:
    """Return every file that the folder's build.ninja knows how to make."""
    return read_graph(folder).outputs()


class LogEntry(NamedTuple):
    start: int
    """Milliseconds since that run of ninja began."""
    end: int
    modified: str
    output: str
    command: str


def read_log(folder: Path) -> Iterator[LogEntry]:
    for line in _read(folder / LOG).decode(errors="replace").splitlines():
        with suppress(ValueError):
            start, end, modified, output, command = line.split("\t")
            yield LogEntry(int(start), int(end), modified, output, command)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _words(text: str) -> list[str]:
    if "$" not in text:
        return text.replace("|", " ").split()
    return [re.sub(r"\$([ :$])", r"\1", word) for word in _WORD.findall(text.rstrip("\r"))]


def _records(log: bytes) -> Iterator[tuple[bool, bytes]]:
    at = len(_DEPS_HEADER) if log.startswith(_DEPS_HEADER) else len(log)
    while at < len(log):
        (word,) = struct.unpack_from("<I", log, at)
        start, at = at + 4, at + 4 + (word & ~_IS_DEPS)
        if at <= len(log):
            yield bool(word & _IS_DEPS), log[start:at]
