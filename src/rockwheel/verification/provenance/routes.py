"""Works out which wheel paths a CMake install rule could ship, before the rule has run.

This lets a build stop right after configure when a required file has no rule, instead of hours later. The
File API alone cannot tell: PyTorch has a directory rule for all of `torch/lib` whose pattern leaves the DLLs
out, and code rules that name no destination. So their commands are read here, though never run.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from itertools import takewhile
from pathlib import Path

from rockwheel.formats.cmake.file_api import InstallRule
from rockwheel.formats.cmake.script import Command
from rockwheel.verification.provenance.wheel_paths import from_staging, join, relative

_INSTALL_PREFIX = "${CMAKE_INSTALL_PREFIX}"
_VARIABLES = re.compile(r"\$(?:ENV)?\{.*\}")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")
_COMMANDS_THAT_COPY_NOTHING = {"if", "elseif", "message", "string"}
_COPY_OPTIONS_WITH_A_VALUE = {"DESTINATION", "TYPE", "RENAME", "PATTERN", "REGEX"}
_KINDS_THAT_FIND_DLLS = ("runtimeDependencySet", "importedRuntimeArtifacts")


@dataclass(frozen=True)
class Route:
    """Describes one way in which a rule puts files into the wheel."""

    rule: InstallRule
    target: str
    """This is the wheel path of a file or folder. Without a `source`, it is a shell pattern."""
    source: Path | None = None
    """This is the file or folder that is copied. It is None where only the install itself knows that."""
    file_command: str | None = None
    """This is the mode of the `file()` command in a rule's code, such as `INSTALL` or `COPY`."""

    def may_ship(self, path: str) -> bool:
        """Return whether this route could ship a wheel path. One that ends in `/` stands for any file in it."""
        asks_for_folder = path.endswith("/")
        if self.source is None:
            return _matches_pattern(path, self.target)
        inner_path = relative(path, self.target)
        if inner_path is None:
            return asks_for_folder and relative(self.target, path) is not None
        if self.rule.kind != "directory":
            return inner_path == ""
        return all(
            _passes_filters(copy.arguments, self.source, inner_path, asks_for_folder)
            for copy in self.rule.commands
        )

    def source_of(self, path: str) -> Path | None:
        """Return the file that this route would copy to a wheel path, if that is known."""
        if self.source is None:
            return None
        return self.source / (relative(path, self.target) or "")


def routes_of(rule: InstallRule, install_dir: str) -> Iterator[Route]:
    """Yield each route of a rule. `install_dir` is the wheel path of CMake's install prefix."""
    if rule.runs_code:
        for command in rule.commands:
            file_command = command.arguments[0] if command.name == "file" and command.arguments else None
            for pattern in _patterns_written_by(command, install_dir):
                yield Route(rule, pattern, file_command=file_command)
        return
    is_absolute = _ABSOLUTE.match(rule.destination)
    folder = from_staging(rule.destination) if is_absolute else join(install_dir, rule.destination)
    if folder is None:  # The rule installs outside the wheel.
        return
    for source, name in rule.paths:
        yield Route(rule, join(folder, name), source)
    if rule.kind in _KINDS_THAT_FIND_DLLS:
        yield Route(rule, join(escape(folder), "*.dll"))


def paths_read_by(rule: InstallRule) -> Iterator[Path]:
    """Yield the files and folders that a rule copies from. For code, yield every absolute path that it names."""
    yield from (source for source, _ in rule.paths)
    yield from rule.scripts
    if not rule.runs_code:
        return
    for command in rule.commands:
        if command.name not in _COMMANDS_THAT_COPY_NOTHING:
            for word in ";".join(command.arguments).split(";"):
                # A path with a wildcard or a variable stands for anything in the folder before that.
                fixed_path = Path(*takewhile(lambda part: not re.search(r"[*?$]", part), Path(word).parts))
                if fixed_path.is_absolute():
                    yield fixed_path


def _matches_pattern(path: str, pattern: str) -> bool:
    """Return whether a wheel path matches a shell pattern, or lies in a folder that does. Case is ignored."""
    pattern = pattern.lower().rstrip("/") or "*"
    lowered = path.lower().rstrip("/")
    if fnmatchcase(lowered, pattern) or fnmatchcase(lowered, f"{pattern}/*"):
        return True
    pattern_may_lead_inside = relative(pattern, lowered) is not None or "*" in posixpath.dirname(pattern)
    return path.endswith("/") and pattern_may_lead_inside


def _passes_filters(arguments: Sequence[str], source_folder: Path, inner_path: str, is_folder: bool) -> bool:
    """Return whether the filters of a directory rule let a path through.

    `arguments` are those of the rule's `file(INSTALL)`, in which CMake has turned each PATTERN into a REGEX.
    """
    parts = inner_path.split("/")
    folders_then_file = [
        source_folder.joinpath(*parts[:depth]).as_posix() for depth in range(1, len(parts) + 1)
    ]
    is_selected = is_folder or "FILES_MATCHING" not in arguments
    filter_starts = [index for index, word in enumerate(arguments) if word == "REGEX"]
    for start, end in zip(filter_starts, [*filter_starts[1:], len(arguments)], strict=False):
        expression, *options = arguments[start + 1 : end]
        try:
            regex = re.compile(expression, re.IGNORECASE)
        except re.error:  # CMake's dialect differs here, so the check after packing must decide.
            return True
        if "EXCLUDE" in options and any(map(regex.search, folders_then_file)):
            return False
        if regex.search(folders_then_file[-1]):
            is_selected = True
    return is_selected


def _patterns_written_by(command: Command, install_dir: str) -> Iterator[str]:
    """Yield shell patterns for the wheel paths that one command of install code may write."""
    if command.name == "include":  # Its file could not be read, and may do anything.
        yield "*"
    elif command.name == "file" and command.arguments[:1] in (("INSTALL",), ("COPY",)):
        yield from _patterns_copied_to(command.arguments[1:], install_dir)
    elif command.name not in _COMMANDS_THAT_COPY_NOTHING:
        # Any other command may write below a path in the wheel that it is given, and nowhere else.
        for word in command.arguments:
            if _INSTALL_PREFIX in word or from_staging(word) is not None:
                pattern = _pattern_for(word, install_dir)
                if pattern is not None:
                    yield pattern


def _patterns_copied_to(arguments: Sequence[str], install_dir: str) -> Iterator[str]:
    """Yield a shell pattern for the copy of each source of a `file(INSTALL ...)` or `file(COPY ...)`."""
    options, sources = {}, []
    words = iter(arguments)
    for word in words:
        is_keyword = re.fullmatch(r"[A-Z_]+", word)
        if word in _COPY_OPTIONS_WITH_A_VALUE:
            options[word] = next(words, "")
        elif not is_keyword:
            sources += word.split(";")
    folder = _pattern_for(options.get("DESTINATION", ""), install_dir)
    if folder is not None:
        for source in sources:
            name = options.get("RENAME") or posixpath.basename(source)
            yield join(folder, _variables_as_wildcards(name))


def _pattern_for(path: str, install_dir: str) -> str | None:
    """Return a pattern for the wheel paths that a path in install code may mean, or None if it is outside."""
    path = path.removeprefix("$ENV{DESTDIR}")
    if _INSTALL_PREFIX in path:
        return join(escape(install_dir), _variables_as_wildcards(path.partition(_INSTALL_PREFIX)[2]))
    if path.startswith("$"):
        return _variables_as_wildcards(path)
    staged = from_staging(path)
    return None if staged is None else _variables_as_wildcards(staged)


def _variables_as_wildcards(text: str) -> str:
    return _VARIABLES.sub("*", escape(text))
