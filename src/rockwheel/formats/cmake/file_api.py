"""Reads a CMake build folder's install rules, and the manifest of what its last install wrote.

The rules come from CMake's File API. That API leaves out the patterns of `install(DIRECTORY)` and the code of
`install(CODE)`, so those two are read from the `cmake_install.cmake` that CMake generates for each folder.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rockwheel.formats.cmake.script import Command, parse_commands
from rockwheel.formats.errors import FormatError

_CODE_KINDS = ("code", "script")
_KINDS_WITH_BUILT_SOURCES = ("target", "export")
_MAX_INCLUDE_DEPTH = 8

_Json = Mapping[str, Any]


class InstalledPath(NamedTuple):
    """Names a file or folder that a rule copies, and what the copy is called in the rule's destination."""

    source: Path
    name: str


@dataclass(frozen=True)
class InstallRule:
    """Describes one `install()` call of a project."""

    kind: str
    """This is the File API's type of installer: `file`, `target`, `directory`, `code`, `script` and others."""
    origin: str
    """The call is at this `file:line`, relative to the source tree."""
    destination: str
    paths: tuple[InstalledPath, ...]
    component: str | None
    """This is None for a rule that runs for every component."""
    excluded_from_all: bool
    commands: tuple[Command, ...]
    """These run at install time. They are known only for the kinds `directory`, `code` and `script`."""
    scripts: tuple[Path, ...]
    """These files are included by the rule's code, and `commands` has their commands."""

    @property
    def runs_code(self) -> bool:
        """Return whether the rule runs the project's own code, so that it lists no paths and no destination."""
        return self.kind in _CODE_KINDS


@dataclass(frozen=True)
class BuildTree:
    """Holds the install rules of a configured build folder, in the order in which each folder runs them."""

    source_dir: Path
    rules: tuple[InstallRule, ...]


def read_build_tree(build_dir: Path) -> BuildTree:
    """Read the install rules from the latest reply of CMake's File API."""
    reply = build_dir / ".cmake/api/v1/reply"
    indexes = sorted(reply.glob("index-*.json"))
    if not indexes:
        raise FormatError("it has no reply of CMake's File API")
    try:
        files_by_kind = {entry["kind"]: entry["jsonFile"] for entry in _read_json(indexes[-1])["objects"]}
        codemodel = _read_json(reply / files_by_kind["codemodel"])
        source_dir = Path(codemodel["paths"]["source"])
        rules: list[InstallRule] = []
        for configuration in codemodel["configurations"]:
            for directory in configuration["directories"]:
                rules += _rules_of_directory(_read_json(reply / directory["jsonFile"]), source_dir, build_dir)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise FormatError(f"the files that CMake wrote there are incomplete ({error})") from error
    return BuildTree(source_dir, tuple(rules))


def read_manifest(build_dir: Path, components: Sequence[str]) -> list[str]:
    """Return the absolute paths that the last install wrote, for these components or else for all."""
    manifests = [f"install_manifest_{name}.txt" for name in components] or ["install_manifest.txt"]
    paths = []
    for manifest in manifests:
        try:
            paths += [line for line in _read_text(build_dir / manifest).split("\n") if line]
        except OSError as error:
            raise FormatError(f"it has no {manifest}, so nothing was installed") from error
    return paths


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _read_json(path: Path) -> Any:
    return json.loads(_read_text(path))


def _rules_of_directory(directory: _Json, source_dir: Path, build_dir: Path) -> Iterator[InstallRule]:
    """Yield the rules of one CMakeLists.txt, from the File API's object for its directory."""
    installers = directory["installers"]
    install_script = build_dir / directory["paths"]["build"] / "cmake_install.cmake"
    for installer, code in zip(installers, _code_of_installers(installers, install_script), strict=True):
        root = build_dir if installer["type"] in _KINDS_WITH_BUILT_SOURCES else source_dir
        yield InstallRule(
            kind=installer["type"],
            origin=_origin(directory["backtraceGraph"], installer.get("backtrace")),
            destination=installer.get("destination", ""),
            paths=tuple(_installed_path(root, path) for path in installer.get("paths", ())),
            component=None if installer.get("isForAllComponents") else installer["component"],
            excluded_from_all=installer.get("isExcludeFromAll", False),
            commands=tuple(code.commands),
            scripts=tuple(code.scripts),
        )


def _installed_path(root: Path, path: str | _Json) -> InstalledPath:
    """Convert a path of the File API, which is an object if the copy gets another name."""
    if isinstance(path, str):
        return InstalledPath(root / path, Path(path).name)
    return InstalledPath(root / path["from"], path["to"])


def _origin(backtrace_graph: _Json, node_index: int | None) -> str:
    if node_index is None:
        return "CMakeLists.txt"
    node = backtrace_graph["nodes"][node_index]
    return f"{backtrace_graph['files'][node['file']]}:{node.get('line', 1)}"


@dataclass
class _Code:
    """Collects the commands that one rule runs at install time, and the script files that they come from."""

    commands: list[Command] = field(default_factory=list)
    scripts: list[Path] = field(default_factory=list)

    def add(self, commands: Sequence[Command], depth: int = 0) -> None:
        """Append commands, with each `include` replaced by its file's commands. One that cannot be read yet stays."""
        for command in commands:
            script = Path(command.arguments[0]) if command.name == "include" and command.arguments else None
            if script and script.is_absolute() and script.is_file() and depth < _MAX_INCLUDE_DEPTH:
                self.scripts.append(script)
                text = _read_text(script).replace("${CMAKE_CURRENT_LIST_DIR}", script.parent.as_posix())
                self.add(parse_commands(text), depth + 1)
            else:
                self.commands.append(command)


def _code_of_installers(installers: Sequence[_Json], install_script: Path) -> Iterator[_Code]:
    """Yield the part of a `cmake_install.cmake` that belongs to each installer.

    The script does not label its parts, so they are paired with the installers by their order. Where the counts
    differ, the answer errs towards shipping too much: a directory rule gets no patterns, and a code rule gets
    the whole script. The check after packing then has the last word.
    """
    directory_rules = [installer for installer in installers if installer["type"] == "directory"]
    code_rules = [installer for installer in installers if installer["type"] in _CODE_KINDS]
    script = parse_commands(_read_text(install_script)) if directory_rules or code_rules else []
    directory_copies = [command for command in script if _generated_install_type(command) == "DIRECTORY"]
    code_blocks = list(_project_code_blocks(script))
    directories_pair_up = len(directory_copies) == len(directory_rules)
    # Code for all components has no `if` around it, and so makes no block.
    all_in_blocks = not any(installer.get("isForAllComponents") for installer in code_rules)
    code_pairs_up = all_in_blocks and len(code_blocks) == len(code_rules)

    for installer in installers:
        code = _Code()
        if installer["type"] == "directory" and directories_pair_up:
            code.commands = [directory_copies.pop(0)]
        elif installer["type"] in _CODE_KINDS and code_pairs_up:
            code.add(code_blocks.pop(0))
        elif installer["type"] in _CODE_KINDS:
            code.commands = script
        yield code


def _project_code_blocks(script: Sequence[Command]) -> Iterator[Sequence[Command]]:
    """Yield the body of each outermost `if(CMAKE_INSTALL_COMPONENT STREQUAL ...)` that holds a project's code."""
    depth = block_start = 0
    for index, command in enumerate(script):
        if command.name == "if":
            if depth == 0:
                block_start = index
            depth += 1
        elif command.name == "endif":
            depth -= 1
            if depth == 0 and script[block_start].arguments[:2] == ("CMAKE_INSTALL_COMPONENT", "STREQUAL"):
                body = script[block_start + 1 : index]
                if not any(map(_is_generated, body)):
                    yield body


def _is_generated(command: Command) -> bool:
    """Return whether CMake itself wrote this command, for a rule other than `code` or `script`."""
    installs_cxx_modules = any("install-cxx-module-bmi" in argument for argument in command.arguments)
    return installs_cxx_modules or _generated_install_type(command) is not None


def _generated_install_type(command: Command) -> str | None:
    """Return `FILE`, `DIRECTORY` and so on for a `file(INSTALL)` in the form that CMake writes, and else None."""
    match command:
        case Command("file", ("INSTALL", "DESTINATION", _, "TYPE", install_type, *_)):
            return install_type
    return None
