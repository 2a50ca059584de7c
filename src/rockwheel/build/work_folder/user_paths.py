"""Names the file that the user edits, wherever a tool would name its copy."""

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


@dataclass(frozen=True)
class UserPaths:
    checkout: Path
    copy: Path
    hip_copies: Mapping[str, str]
    """Each with its CUDA source."""
    _lines: dict[str, dict[int, int]] = field(default_factory=dict)

    def original(self, name: str) -> Path | None:
        """None for a file that a patch or the build made."""
        path = self.checkout / (self.hip_copies.get(name) or name)
        return path if path.is_file() else None

    @cached_property
    def _place(self) -> re.Pattern[str]:
        """A path in the copy with a line number, as in `../src/a.cpp(3,1)` or `/work/src/a.hip:3:1`."""
        absolute = r"[/\\]".join(map(re.escape, self.copy.as_posix().split("/")))
        relative = rf"(?:[\w./\\-]*?[/\\])??(?:\.\.[/\\])+{self.copy.name}"
        return re.compile(rf"(?:{absolute}|(?<!\S){relative})[/\\]([^:()\"'\n]+)([:(])(\d+)")

    def translate(self, line: str) -> str:
        """A line of a compiler's output."""

        def rename(match: re.Match[str]) -> str:
            name, number = match[1].replace("\\", "/"), int(match[3])
            if not (original := self.original(name)):
                return f"{self.copy / name}{match[2]}{number}"
            if name not in self._lines:
                self._lines[name] = _original_lines(original, self.copy / name)
            return f"{original}{match[2]}{self._lines[name].get(number, number)}"

        return self._place.sub(rename, line) if self.copy.name in line and len(line) < 2000 else line

    def write_debug_maps(self, work: Path, names: Iterable[str]) -> None:
        """For the compiler launcher. `names` are the checkout's files. Of two maps that fit, clang takes the last."""
        folders = sorted({name.partition("/")[0] for name in names if "/" in name})
        pairs = [(name + "/", name + "/") for name in folders]
        pairs += [(name, source) for name, source in sorted(self.hip_copies.items()) if source]
        flags = [
            f"-fdebug-prefix-map={self.copy.as_posix()}/{old}={self.checkout.as_posix()}/{new}"
            for old, new in pairs
        ]
        for style, prefix in (("gnu", ""), ("cl", "/clang:")):
            text = "".join(f'"{prefix}{flag}"\n' for flag in flags)
            write_if_changed(work / f"{DEBUG_MAP}.{style}", text.encode())

    def write_database(self, cmake_dir: Path, work: Path, system_folders: str) -> None:
        """CMake's compile_commands.json, with the user's files and, first on the search path, their headers.

        `system_folders` is the build's INCLUDE variable, which an editor lacks.
        """
        theirs, ours = cmake_dir / DATABASE, work / DATABASE
        if not theirs.is_file():
            return
        copy, checkout = self.copy.as_posix(), self.checkout.as_posix()
        folder = re.escape(copy).replace("/", r"[/\\]")
        include = re.compile(rf'[-/]I(?:"{folder}([^"]*)"|{folder}(\S*))')
        system = [each.rstrip("\\") for each in system_folders.split(";") if each]
        entries = json.loads(theirs.read_bytes())
        for entry in entries:
            file = entry["file"].replace("\\", "/")
            command = include.sub(
                lambda at: f'-I"{checkout}{(at[1] or at[2] or "").replace(chr(92), "/")}" {at[0]}',
                entry["command"],
            )
            if file.startswith(copy + "/") and (original := self.original(file[len(copy) + 1 :])):
                entry["file"] = original.as_posix()
                for spelling in {file, str(Path(file))}:
                    command = command.replace(f'"{spelling}"', spelling).replace(
                        spelling, f'"{entry["file"]}"'
                    )
            flag = "-imsvc" if " /nologo " in command else "-isystem"
            flags = "".join(f' {flag} "{each}"' for each in system)
            entry["command"] = command.replace(" -c ", f"{flags} -c ", 1)
        write_if_changed(ours, json.dumps(entries, indent=1).encode())


def _original_lines(original: Path, copy: Path) -> dict[int, int]:
    """By their numbers in the copy, to which patches and hipify add lines."""
    if not copy.is_file() or (text := copy.read_bytes()) == original.read_bytes():
        return {}
    top, marker, rest = text.partition(FIRST_LINE)
    lines = (rest if marker and top.count(b"\n") <= 2 else text).splitlines()
    blocks = SequenceMatcher(None, original.read_bytes().splitlines(), lines).get_opcodes()
    return {
        number: min(start + number - first, max(end, start + 1))
        for _, start, end, first, last in blocks
        for number in range(first + 1, last + 1)
    }
