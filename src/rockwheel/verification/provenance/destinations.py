"""Which wheel paths a CMake install rule could ship."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

from rockwheel.formats.cmake.file_api import InstallRule
from rockwheel.formats.cmake.script import Command

_PREFIX = "${CMAKE_INSTALL_PREFIX}"
_VARIABLE = re.compile(r"\$(?:ENV)?\{.*\}")
_TREE = re.compile(r"\$\{SKBUILD_([A-Z]+)_DIR\}|/(\w+)")
_STAGING = re.compile(r".*?/wheel/(platlib|purelib)(?=/|$)|.*/wheel/(data|scripts|headers|metadata)(?=/|$)")
_READ_ONLY_COMMANDS = {"if", "elseif", "message", "string"}
_COPY_KEYWORDS = {"DESTINATION", "TYPE", "RENAME", "PATTERN", "REGEX"}


def in_tree(tree: str, rest: str) -> str:
    """A path as we compare it: relative to site-packages, or under `<data>`, `<scripts>` and so on."""
    top = "" if tree.lower() in ("platlib", "purelib") else f"<{tree.lower()}>/"
    return top + posixpath.normpath(rest.strip("/")).removesuffix(".") if rest.strip("/") else top


def from_setting(destination: str) -> str:
    """A destination in scikit-build-core's settings."""
    tree = _TREE.match(destination)
    return in_tree(tree[1] or tree[2], destination[tree.end() :]) if tree else in_tree("platlib", destination)


def from_member(installed: str) -> str:
    top, _, rest = installed.partition("/")
    return in_tree(*rest.partition("/")[::2]) if top.endswith(".data") else installed


def from_staging(absolute: str) -> str | None:
    """A path in scikit-build-core's temporary folder, which may be gone, and may be a Windows path."""
    absolute = absolute.replace("\\", "/")
    tree = _STAGING.match(absolute)
    return in_tree(tree[1] or tree[2], absolute[tree.end() :]) if tree else None


def relative(path: str, folder: str) -> str | None:
    """`path` under `folder`, whatever the letter case: empty for the folder itself, None if outside."""
    path, folder = path.rstrip("/"), folder.rstrip("/")
    if not folder:
        return path
    return path[len(folder) + 1 :] if f"{path.lower()}/".startswith(f"{folder.lower()}/") else None


@dataclass(frozen=True)
class Route:
    """One way in which a rule puts files into the wheel."""

    rule: InstallRule
    target: str
    """A file or a folder. For code it is a shell pattern, with `*` for what only the install knows."""
    source: Path | None = None
    in_manifest: bool = False
    """Code that lists in the manifest whatever it ships: file(INSTALL)."""
    copies: bool = False
    """Code that ships without a trace: file(COPY)."""

    def may_ship(self, path: str) -> bool:
        """A `path` that ends in `/` asks about any file in that folder."""
        is_folder = path.endswith("/")
        if self.source is None:
            pattern, lowered = self.target.lower().rstrip("/") or "*", path.lower().rstrip("/")
            inside = relative(pattern, lowered) is not None or "*" in pattern.rpartition("/")[0]
            return (is_folder and inside) or any(fnmatchcase(lowered, it) for it in (pattern, f"{pattern}/*"))
        rest = relative(path, self.target)
        if rest is None:
            return is_folder and relative(self.target, path) is not None
        if self.rule.kind != "directory":
            return not rest
        return all(_passes(copy.arguments, self.source, rest, is_folder) for copy in self.rule.commands)

    def source_of(self, path: str) -> Path | None:
        return self.source / (relative(path, self.target) or "") if self.source else None


def routes(rule: InstallRule, install_dir: str) -> Iterator[Route]:
    if rule.kind in ("code", "script"):
        for command in rule.commands:
            mode = command.arguments[0] if command.name == "file" and command.arguments else None
            for pattern in _written_by(command, install_dir):
                yield Route(rule, pattern, in_manifest=mode == "INSTALL", copies=mode == "COPY")
        return
    absolute = re.match(r"/|[A-Za-z]:", rule.destination)
    folder = from_staging(rule.destination) if absolute else _join(install_dir, rule.destination)
    if folder is not None:
        yield from (Route(rule, _join(folder, name), source) for source, name in rule.paths)
        if rule.kind in ("runtimeDependencySet", "importedRuntimeArtifacts"):
            yield Route(rule, _join(escape(folder), "*.dll"))


def _join(folder: str, name: str) -> str:
    return in_tree("platlib", f"{folder}/{name}")


def _passes(arguments: Sequence[str], source: Path, rest: str, is_folder: bool) -> bool:
    """Whether an install(DIRECTORY) lets a path through. CMake has turned each PATTERN into a REGEX."""
    parts = rest.split("/")
    on_the_way = [source.joinpath(*parts[:depth]).as_posix() for depth in range(1, len(parts) + 1)]
    chosen = is_folder or "FILES_MATCHING" not in arguments
    starts = [index for index, word in enumerate(arguments) if word == "REGEX"]
    for start, end in zip(starts, [*starts[1:], len(arguments)], strict=False):
        try:
            pattern = re.compile(arguments[start + 1], re.IGNORECASE)
        except re.error:
            return True
        if "EXCLUDE" in arguments[start + 2 : end] and any(map(pattern.search, on_the_way)):
            return False
        chosen = chosen or bool(pattern.search(on_the_way[-1]))
    return chosen


def _written_by(command: Command, install_dir: str) -> Iterator[str]:
    arguments = command.arguments
    if command.name == "include":
        yield "*"
    elif command.name == "file" and arguments[:1] in (("INSTALL",), ("COPY",)):
        yield from _copied(arguments[1:], install_dir)
    elif command.name not in _READ_ONLY_COMMANDS:
        # Any other command may write below a wheel path that it is given, and nowhere else.
        paths = (word for word in arguments if _PREFIX in word or from_staging(word) is not None)
        yield from (it for path in paths if (it := _pattern(path, install_dir)) is not None)


def _copied(arguments: Sequence[str], install_dir: str) -> Iterator[str]:
    options, sources = {}, []
    words = iter(arguments)
    for word in words:
        if word in _COPY_KEYWORDS:
            options[word] = next(words, "")
        elif not re.fullmatch(r"[A-Z_]+", word):
            sources += word.split(";")
    folder = _pattern(options.get("DESTINATION", ""), install_dir)
    if folder is not None:
        for source in sources:
            name = options.get("RENAME") or posixpath.basename(source)
            yield _join(folder, _wildcards(name))


def _pattern(path: str, install_dir: str) -> str | None:
    """The wheel paths that a path in install code may stand for; None if it lies outside the wheel."""
    path = path.removeprefix("$ENV{DESTDIR}")
    if _PREFIX in path:
        return _join(escape(install_dir), _wildcards(path.partition(_PREFIX)[2]))
    if path.startswith("$"):
        return _wildcards(path)
    staged = from_staging(path)
    return None if staged is None else _wildcards(staged)


def _wildcards(text: str) -> str:
    return _VARIABLE.sub("*", escape(text))
