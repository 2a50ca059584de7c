"""Finds the files and include folders that compiler and linker flags name."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.text import read_text

_WINDOWS_WORD = re.compile(r'(?:"[^"]*"|\S)+')
# These forms hand an option on to another tool, as in `/clang:-Ifolder` and `-Wl,@file`.
_FORWARDED = re.compile(r"^(?:[-/]clang:|-W[lp],)")
_INCLUDE_OPTION = re.compile(
    r"(?:[-/](?:I|imsvc|external:I)|-(?:isystem|iquote|idirafter)|--include-directory=)(.*)"
)
_RESPONSE_FILE_OPTION = re.compile(r"(?:@|--config=)(.+)")
_DATA_FILE_OPTION = re.compile(
    r"(?:[-/](?:def:|natvis:|manifestinput:|order:@)|-fprofile-[\w-]*use=|-fsanitize-\w+list=)(.+)",
    re.IGNORECASE,
)
_LINKED_SUFFIXES = (".lib", ".obj", ".res")


@dataclass
class FlagPaths:
    """Holds the paths that flags name, each spelled by `absolute_path`."""

    include_folders: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    """The tool reads these files: response files, a module definition, a profile, a library."""


def absolute_path(folder: Path, path: str) -> str:
    """Return a path that may be relative to `folder` as an absolute one, with forward slashes and no `..`."""
    return os.path.normpath(os.path.join(folder, path)).replace("\\", "/")  # noqa: PTH118 - A Path costs more.


def find_flag_paths(flags: str, folder: Path) -> FlagPaths:
    """Return the paths in the flags of a command that runs in `folder`, and in its response files."""
    found = FlagPaths()
    pending = [flags]
    while pending:
        for words in _split(pending.pop()):
            for word, next_word in zip(words, [*words[1:], ""], strict=False):
                response_file = _note_option(_FORWARDED.sub("", word), next_word, folder, found)
                if response_file and response_file not in found.files:
                    found.files.add(response_file)
                    with suppress(UsageError):  # The compiler will say what is wrong with the file.
                        pending.append(read_text(Path(response_file)))
    return found


def command_words(command: str, folder: Path) -> list[str]:
    """Return the words of a command that runs in `folder`, with each response file's words in its place."""
    words = []
    for word in next(_split(command)):
        option = _FORWARDED.sub("", word) if "clang:" in word else word
        response_file = _RESPONSE_FILE_OPTION.fullmatch(option)
        if response_file:
            with suppress(UsageError):  # The compiler will say what is wrong with the file.
                words += next(_split(read_text(folder / response_file[1])))
        else:
            words.append(option)
    return words


def _note_option(option: str, next_word: str, folder: Path, found: FlagPaths) -> str | None:
    """Add an option's path to `found`. A response file is returned instead, since it holds more options."""
    if option == "--config":
        return absolute_path(folder, next_word)
    if match := _RESPONSE_FILE_OPTION.fullmatch(option):
        return absolute_path(folder, match[1])
    if match := _DATA_FILE_OPTION.fullmatch(option):
        found.files.add(absolute_path(folder, match[1]))
    elif option.lower().endswith(_LINKED_SUFFIXES):
        if Path(option).is_absolute():
            found.files.add(absolute_path(folder, option))
    elif match := _INCLUDE_OPTION.fullmatch(option):
        found.include_folders.add(absolute_path(folder, match[1] or _FORWARDED.sub("", next_word)))
    return None


def _split(flags: str) -> Iterator[list[str]]:
    """Yield the words by Windows' rules of quoting and, where they may differ, by those of a POSIX shell.

    One build uses both: clang-cl and clang++ read the same response file by different rules.
    """
    yield [word.replace('"', "") for word in _WINDOWS_WORD.findall(flags)]
    if "'" in flags or "\\ " in flags:
        with suppress(ValueError):
            yield shlex.split(flags)
