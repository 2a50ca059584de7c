"""Asks ninja what a folder's outputs were made from, and removes outputs so that ninja makes them again."""

import json
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from rockwheel.build.work_folder.flag_paths import FlagPaths, absolute_path, find_flag_paths
from rockwheel.core.errors import ToolError
from rockwheel.formats.cmake.ninja import (
    DEPS_LOG,
    LOG,
    log_spelling,
    needed_for,
    parse_deps,
    read_edges,
    read_log,
    read_outputs,
)
from rockwheel.formats.errors import FormatError
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import Completed

_GPU_TARGET = re.compile(r"--(?:offload-arch|cuda-gpu-arch)=([\w:+,-]+)")
_CMAKE_EXPORT_LIST = re.compile(r"/CMakeFiles/[^/]+\.dir/exports\.def$")
LONGEST_TARGET_LIST = 20_000  # Windows allows 32,767 characters in a command line.


@dataclass(frozen=True)
class Compile:
    """Describes the command that makes one object file."""

    output: str
    source: str
    command: str

    @property
    def targets(self) -> set[str]:
        """Return the GPU targets that the command names."""
        return {target for targets in _GPU_TARGET.findall(self.command) for target in targets.split(",")}

    @property
    def is_kernel(self) -> bool:
        return self.source.endswith((".hip", ".cu")) or bool(re.search(r" -x ?hip ", self.command))


@dataclass(frozen=True)
class NinjaFolder:
    """Represents a folder in which ninja runs. Outputs keep ninja's spelling; all other paths are absolute."""

    host: Host
    path: Path
    search_path: str
    """This is the build's PATH variable, which leads to the ninja that the build ran."""

    def declared_inputs(self) -> set[str]:
        """Return every input that build.ninja declares."""
        spellings = {name for edge in read_edges(self.path) for name in edge.inputs}
        return {absolute_path(self.path, name) for name in spellings}

    def outputs_by_path(self) -> dict[str, str]:
        """Return ninja's name for each file that it can make, by that file's absolute path."""
        return {absolute_path(self.path, output): output for output in read_outputs(self.path)}

    def compiles(self, targets: Collection[str] = ()) -> list[Compile]:
        """Return the compiles that these CMake targets need, or that the whole build does if none is named."""
        if not read_edges(self.path):
            return []
        result = self.host.runner.capture([self._program(), "-t", "compdb", "-x"], cwd=self.path)
        if result.code != 0:
            raise self._cannot_answer(result.complaint)
        needed = needed_for(self.path, targets or ["all"])
        compiles = []
        for entry in json.loads(result.stdout.decode(errors="surrogateescape")):
            output = log_spelling(entry["output"])
            if entry["command"] and output.endswith((".obj", ".o")) and output in needed:
                source = absolute_path(self.path, entry["file"])
                compiles.append(Compile(output, source, entry["command"]))
        return compiles

    def cache_entry(self, name: str) -> str:
        """Return the value of a variable in CMake's cache, or an empty text if it is not there."""
        cache_file = self.path / "CMakeCache.txt"
        cache_text = cache_file.read_text(encoding="utf-8", errors="replace") if cache_file.exists() else ""
        entry = re.search(rf"^{name}:\w+=(.+)", cache_text, re.MULTILINE)
        return entry[1] if entry else ""

    def headers_by_output(self, outputs: Collection[str] = ()) -> dict[str, list[str]]:
        """Return the headers that the compile of each of these outputs read, or of all if none is named."""
        deps_log = self.path / DEPS_LOG
        if not deps_log.exists():
            return {}
        targets = outputs if len(" ".join(outputs)) < LONGEST_TARGET_LIST else ()
        make_absolute = cache(partial(absolute_path, self.path))
        command = [self._program(), "-t", "deps", *targets]
        # PyTorch's listing has some 700 MB, so it is parsed as it arrives.
        with self.host.runner.start(command, cwd=self.path, stderr=subprocess.PIPE) as ninja:
            assert ninja.stdout and ninja.stderr
            try:
                headers = {
                    output: list(map(make_absolute, names)) for output, names in parse_deps(ninja.stdout)
                }
            except FormatError as error:
                raise self._cannot_answer(str(error)) from error
            messages = ninja.stderr.read()
            result = Completed(ninja.wait(), b"", messages)
        # ninja deletes a log of a version that it does not know, and then reports no header at all.
        if result.code != 0 or not deps_log.exists():
            raise self._cannot_answer(result.complaint)
        return headers

    def files_by_output(self) -> dict[str, list[str]]:
        """Return every file that each output was made from: its headers and its declared inputs."""
        files = self.headers_by_output()
        for edge in read_edges(self.path):
            inputs = [absolute_path(self.path, name) for name in edge.inputs]
            for output in edge.outputs:
                files[output] = files[output] + inputs if output in files else inputs
        return files

    @cached_property
    def _paths_by_flags(self) -> dict[str, FlagPaths]:
        texts = {flags for edge in read_edges(self.path) for flags in edge.flags}
        return {flags: find_flag_paths(flags, self.path) for flags in texts}

    def include_folders(self) -> set[str]:
        """Return every folder that a command's flags put on the include path."""
        return {folder for paths in self._paths_by_flags.values() for folder in paths.include_folders}

    def flag_files(self) -> set[str]:
        """Return the files that flags name and that ninja does not know of, such as response files."""
        named = {file for paths in self._paths_by_flags.values() for file in paths.files}
        # With WINDOWS_EXPORT_ALL_SYMBOLS, the link's own command writes this file, and does not declare it.
        export_lists = {file for file in named if _CMAKE_EXPORT_LIST.search(file)}
        return named - self.outputs_by_path().keys() - export_lists - self.declared_inputs()

    def outputs_whose_flags_name(self, files: set[str]) -> set[str]:
        """Return the outputs of the commands whose flags name any of these files."""
        texts = {flags for flags, paths in self._paths_by_flags.items() if paths.files & files}
        edges = [edge for edge in read_edges(self.path) if not texts.isdisjoint(edge.flags)]
        return {output for edge in edges for output in edge.outputs}

    def discard(self, outputs: Iterable[str]) -> None:
        """Remove these outputs, and all that were built for another configuration.

        ninja no longer says what the latter were made from, but would use them if that configuration returned.
        """
        # The log names a generated file both by its relative and by its absolute path.
        logged = {absolute_path(self.path, entry.output) for entry in read_log(self.path)}
        dormant = logged - self.outputs_by_path().keys()
        unwanted = dormant | {absolute_path(self.path, output) for output in outputs}
        # CMake writes build.ninja again in any case, and without it ninja answers no question.
        unwanted.discard(absolute_path(self.path, "build.ninja"))
        for file in map(Path, unwanted):
            if file.is_relative_to(self.path) and file.is_file():
                remove(file)

    def clear(self) -> None:
        """Remove everything but ninja's log, from which it estimates the time that a build has left."""
        for entry in list(self.path.glob("*")):
            if entry.name != LOG:
                remove(entry)

    def _program(self) -> str:
        """Return the ninja that CMake uses in this folder, or else the first on the build's PATH."""
        entry = self.cache_entry("CMAKE_MAKE_PROGRAM")
        chosen = shutil.which(entry, path=self.search_path) if entry else None
        program = chosen or shutil.which("ninja", path=self.search_path)
        if not program:
            raise self._cannot_answer("ninja is not on the build's PATH.")
        return program

    def _cannot_answer(self, reason: str) -> ToolError:
        return ToolError(
            f"ninja cannot list the commands or the headers of the build in {self.path}: {reason}",
            "Check that the ninja on the build's PATH is the one that builds, and run again with --clean.",
        )
