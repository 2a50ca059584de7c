"""What a CMake build folder says about installing: the File API's rules, the cache and the manifest."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.formats.cmake.script import Command, parse_commands
from rockwheel.formats.errors import FormatError

_CACHE_ENTRY = re.compile(r"^(\w+):[A-Z]+=(.*)$", re.MULTILINE)
_CODE_KINDS = ("code", "script")
_MAX_INCLUDE_DEPTH = 8


@dataclass(frozen=True)
class InstallRule:
    kind: str
    """The File API's type: `file`, `target`, `directory`, `code`, `script` and others."""
    origin: str
    """`file:line`, relative to the source tree."""
    destination: str
    paths: tuple[tuple[Path, str], ...]
    """Each source with its name under the destination."""
    component: str | None
    """None for a rule that runs for every component."""
    excluded_from_all: bool
    commands: tuple[Command, ...]
    """What runs at install time, for the kinds of which the File API says too little."""


@dataclass(frozen=True)
class BuildTree:
    source_dir: Path
    cache: Mapping[str, str]
    rules: tuple[InstallRule, ...]


def read_build_tree(build_dir: Path) -> BuildTree:
    reply = build_dir / ".cmake/api/v1/reply"
    indexes = sorted(reply.glob("index-*.json"))
    if not indexes:
        raise FormatError("it has no reply of CMake's File API")
    try:
        objects = {entry["kind"]: entry["jsonFile"] for entry in _json(indexes[-1])["objects"]}
        model = _json(reply / objects["codemodel"])
        source_dir = Path(model["paths"]["source"])
        rules = [
            rule
            for configuration in model["configurations"]
            for directory in configuration["directories"]
            for rule in _rules(_json(reply / directory["jsonFile"]), source_dir, build_dir)
        ]
        cache = dict(_CACHE_ENTRY.findall(_text(build_dir / "CMakeCache.txt")))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise FormatError(f"the files that CMake wrote there are incomplete ({error})") from error
    return BuildTree(source_dir, cache, tuple(rules))


def read_manifest(build_dir: Path, components: Sequence[str]) -> list[str]:
    """The absolute paths that the last install wrote."""
    names = [f"install_manifest_{name}.txt" for name in components] or ["install_manifest.txt"]
    try:
        return [line for name in names for line in _text(build_dir / name).split("\n") if line]
    except OSError as error:
        raise FormatError(f"it has no {Path(error.filename).name}, so nothing was installed") from error


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _json(path: Path) -> Any:
    return json.loads(_text(path))


def _rules(directory: Mapping[str, Any], source_dir: Path, build_dir: Path) -> Iterator[InstallRule]:
    installers = directory["installers"]
    script: list[Command] = []
    if any(installer["type"] in ("directory", *_CODE_KINDS) for installer in installers):
        script = parse_commands(_text(build_dir / directory["paths"]["build"] / "cmake_install.cmake"))
    folder_copies = [command for command in script if _generated_type(command) == "DIRECTORY"]
    code_blocks = list(_code_blocks(script))
    # The script does not label its blocks. Where order cannot pair them with rules, each rule gets all.
    folders_pair = len(folder_copies) == sum(installer["type"] == "directory" for installer in installers)
    coded = [installer for installer in installers if installer["type"] in _CODE_KINDS]
    code_pairs = len(code_blocks) == len(coded) and not any(one.get("isForAllComponents") for one in coded)
    for installer in installers:
        kind = installer["type"]
        commands = []
        if kind == "directory" and folders_pair:
            commands = [folder_copies.pop(0)]
        elif kind in _CODE_KINDS:
            commands = list(_with_includes(code_blocks.pop(0))) if code_pairs else script
        root = build_dir if kind in ("target", "export") else source_dir
        yield InstallRule(
            kind,
            _origin(directory["backtraceGraph"], installer.get("backtrace")),
            installer.get("destination", ""),
            tuple(
                (root / path, Path(path).name) if isinstance(path, str) else (root / path["from"], path["to"])
                for path in installer.get("paths", ())
            ),
            None if installer.get("isForAllComponents") else installer["component"],
            installer.get("isExcludeFromAll", False),
            tuple(commands),
        )


def _origin(graph: Mapping[str, Any], index: int | None) -> str:
    if index is None:
        return "CMakeLists.txt"
    node = graph["nodes"][index]
    return f"{graph['files'][node['file']]}:{node.get('line', 1)}"


def _generated_type(command: Command) -> str | None:
    """`FILE`, `DIRECTORY` and so on, for a `file(INSTALL)` in the form that CMake itself writes."""
    match command:
        case Command("file", ("INSTALL", "DESTINATION", _, "TYPE", kind, *_)):
            return kind
    return None


def _code_blocks(script: Sequence[Command]) -> Iterator[list[Command]]:
    """The bodies of `if(CMAKE_INSTALL_COMPONENT STREQUAL ...)` that a project wrote, not CMake."""
    depth = start = 0
    for index, command in enumerate(script):
        if command.name == "if":
            start = start if depth else index
            depth += 1
        elif command.name == "endif":
            depth -= 1
            if depth == 0 and script[start].arguments[:2] == ("CMAKE_INSTALL_COMPONENT", "STREQUAL"):
                block = list(script[start + 1 : index])
                if not any(map(_is_generated, block)):
                    yield block


def _is_generated(command: Command) -> bool:
    return bool(_generated_type(command)) or any("install-cxx-module-bmi" in at for at in command.arguments)


def _with_includes(commands: Sequence[Command], depth: int = 0) -> Iterator[Command]:
    """Replace each `include` by its file's commands. One that cannot be read yet stays."""
    for command in commands:
        path = Path(command.arguments[0]) if command.name == "include" and command.arguments else None
        if path and path.is_absolute() and path.is_file() and depth < _MAX_INCLUDE_DEPTH:
            yield from _with_includes(parse_commands(_text(path)), depth + 1)
        else:
            yield command
