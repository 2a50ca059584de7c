"""Names the file that the user edits, wherever a tool would name its copy in the work folder."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from rockwheel.build.backend.compiler_launcher import DEBUG_MAP
from rockwheel.pytorch.hipify import FIRST_LINE
from rockwheel.system.files import write_if_changed

DATABASE = "compile_commands.json"
_LONGEST_MESSAGE = 2000  # A longer line is a command, which should keep the paths that it ran with.


@dataclass(frozen=True)
class UserPaths:
    """Leads the copy's paths back to the checkout, in messages, in debug information and for editors."""

    checkout: Path
    copy: Path
    hip_copies: Mapping[str, str]
    """This maps each file that hipify created to its CUDA source."""
    _line_maps: dict[str, dict[int, int]] = field(default_factory=dict)

    def checkout_name(self, name: str) -> str:
        """Return the checkout's name for a file of the copy. For a HIP copy, that is its CUDA source's."""
        return self.hip_copies.get(name) or name

    def original(self, name: str) -> Path | None:
        """Return the checkout's file for one of the copy, or None if a patch or the build has made it."""
        path = self.checkout / self.checkout_name(name)
        return path if path.is_file() else None

    def translate(self, line: str) -> str:
        """Rewrite a line of a compiler's output so that it names the user's file and line number."""
        if self.copy.name not in line or len(line) >= _LONGEST_MESSAGE:
            return line
        return self._location_pattern.sub(self._translate_location, line)

    def write_debug_maps(self, work: Path, checkout_files: Iterable[str]) -> None:
        """Write the response files with which the launcher puts the user's paths into debug information."""
        top_folders = sorted({name.partition("/")[0] for name in checkout_files if "/" in name})
        prefixes = [(folder + "/", folder + "/") for folder in top_folders]
        # Where two prefixes fit, clang takes the last. So the HIP copies come after their folders.
        prefixes += [(name, source) for name, source in sorted(self.hip_copies.items()) if source]
        flags = [
            f"-fdebug-prefix-map={self.copy.as_posix()}/{old}={self.checkout.as_posix()}/{new}"
            for old, new in prefixes
        ]
        for style, forwarding in (("gnu", ""), ("cl", "/clang:")):
            text = "".join(f'"{forwarding}{flag}"\n' for flag in flags)
            write_if_changed(work / f"{DEBUG_MAP}.{style}", text.encode())

    def write_database(self, cmake_folder: Path, work: Path, include_variable: str) -> None:
        """Write a compile_commands.json for editors, in which CMake's commands name the user's files.

        `include_variable` is the build's INCLUDE. An editor lacks it, so its folders go into each command.
        """
        cmake_database = cmake_folder / DATABASE
        if not cmake_database.is_file():
            return
        system_folders = [folder.rstrip("\\") for folder in include_variable.split(";") if folder]
        entries = json.loads(cmake_database.read_bytes())
        for entry in entries:
            command = self._include_pattern.sub(self._prepend_checkout_folder, entry["command"])
            entry["file"], command = self._with_original_source(entry["file"], command)
            option = "-imsvc" if " /nologo " in command else "-isystem"  # Only clang-cl gets /nologo.
            system_flags = "".join(f' {option} "{folder}"' for folder in system_folders)
            entry["command"] = command.replace(" -c ", f"{system_flags} -c ", 1)
        write_if_changed(work / DATABASE, json.dumps(entries, indent=1).encode())

    @cached_property
    def _copy_pattern(self) -> str:
        """Return a pattern for the copy's absolute path, with either kind of slash."""
        return r"[/\\]".join(map(re.escape, self.copy.as_posix().split("/")))

    @cached_property
    def _location_pattern(self) -> re.Pattern[str]:
        """Return a pattern for a place in the copy, such as `../src/a.cpp(3,1)` or `/work/src/a.hip:3:1`."""
        relative = rf"(?:[\w./\\-]*?[/\\])??(?:\.\.[/\\])+{self.copy.name}"
        place = r"(?P<name>[^:()\"'\n]+)(?P<separator>[:(])(?P<line>\d+)"
        return re.compile(rf"(?:{self._copy_pattern}|(?<!\S){relative})[/\\]{place}")

    @cached_property
    def _include_pattern(self) -> re.Pattern[str]:
        """Return a pattern for an -I option whose folder lies in the copy."""
        return re.compile(
            rf'[-/]I(?:"{self._copy_pattern}(?P<quoted>[^"]*)"|{self._copy_pattern}(?P<bare>\S*))'
        )

    def _translate_location(self, location: re.Match[str]) -> str:
        """Return the user's file and line for a place in the copy, or the absolute place if there is none."""
        name, line = location["name"].replace("\\", "/"), int(location["line"])
        original = self.original(name)
        if original is None:
            return f"{self.copy / name}{location['separator']}{line}"
        if name not in self._line_maps:
            self._line_maps[name] = _map_lines(original, self.copy / name)
        return f"{original}{location['separator']}{self._line_maps[name].get(line, line)}"

    def _prepend_checkout_folder(self, option: re.Match[str]) -> str:
        """Put the checkout's folder before an -I option for the copy's, which still has generated headers."""
        subfolder = (option["quoted"] or option["bare"] or "").replace("\\", "/")
        return f'-I"{self.checkout.as_posix()}{subfolder}" {option[0]}'

    def _with_original_source(self, source: str, command: str) -> tuple[str, str]:
        """Return a compile's source and command with the user's file in place of the copy's."""
        path = Path(source)
        if not path.is_relative_to(self.copy):
            return source, command
        original = self.original(path.relative_to(self.copy).as_posix())
        if original is None:
            return source, command
        for spelling in {path.as_posix(), str(path)}:
            unquoted = command.replace(f'"{spelling}"', spelling)
            command = unquoted.replace(spelling, f'"{original.as_posix()}"')
        return original.as_posix(), command


def _map_lines(original: Path, copy: Path) -> dict[int, int]:
    """Map the line numbers of a copy, to which patches and hipify add lines, to those of its original.

    The map is empty if the copy is missing, or the same as its original.
    """
    if not copy.is_file():
        return {}
    original_text, copy_text = original.read_bytes(), copy.read_bytes()
    if copy_text == original_text:
        return {}
    # The compiler counts a HIP copy's lines from the #line directive below hipify's banner.
    banner, directive, body = copy_text.partition(FIRST_LINE)
    if directive and banner.count(b"\n") <= 2:
        copy_text = body

    line_map = {}
    blocks = SequenceMatcher(None, original_text.splitlines(), copy_text.splitlines()).get_opcodes()
    for _, original_start, original_end, copy_start, copy_end in blocks:
        # An added line has no original, and gets the nearest line of its block.
        last_original_line = max(original_end, original_start + 1)
        for offset in range(1, copy_end - copy_start + 1):
            line_map[copy_start + offset] = min(original_start + offset, last_original_line)
    return line_map
