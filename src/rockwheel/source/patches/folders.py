"""Reads the folders that hold patch files, and makes sure that no patch in them is passed over unnoticed."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.formats.sources.diffs import Diff
from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.system.text import read_text

# Browsers and Notepad add `.txt` when they save a file.
_PATCH_FILE_NAME = re.compile(r"(?P<name>.+)\.(?P<kind>patch|diff|mbox|toml)(?:\.txt)?", re.IGNORECASE)
_DIFF_SUFFIX_INSIDE_A_NAME = re.compile(r"\.(?:patch|diff|mbox)\b", re.IGNORECASE)
_BACKUP_OR_DISABLED = re.compile(r"(?:[~#]|\.(?:bak|orig|old|rej|sw[op]|off|disabled))$", re.IGNORECASE)
_DOCUMENT_SUFFIXES = (".md", ".rst")
_START_OF_A_DIFF = re.compile(rb"^(?:diff --git |--- .*\n\+\+\+ .*\n@@ |\*{15}\r?\n\*\*\* \d)", re.MULTILINE)
_HUNK_TABLE = re.compile(rb"^\s*\[\[\s*hunk\s*\]\]", re.MULTILINE | re.IGNORECASE)
_BYTES_TO_RECOGNISE = 1 << 18


@dataclass(frozen=True)
class PatchFolder:
    """Sorts the files of a patch folder by what they are. A patch's name is its file's, without the suffixes."""

    path: Path
    diff_files: tuple[tuple[str, Path], ...]
    """These are the names and paths of the diffs, in the order in which they apply."""
    toml_files: dict[str, Path]
    """These are the TOML files, by their names in lower case. A recipe chooses among them."""
    other_entries: tuple[Path, ...]

    @classmethod
    def scan(cls, path: Path) -> "PatchFolder":
        """List a folder, without reading its files."""
        if not path.is_dir():
            problem = "is a file" if path.exists() else "does not exist"
            raise UsageError(
                f"The patch folder {path} {problem}.",
                "Give the folder that holds the patch files. In a TOML file, give it relative to that file.",
            )
        diff_files, other_entries = [], []
        toml_files: dict[str, Path] = {}
        for entry in sorted(path.iterdir(), key=_natural_order):
            if entry.name.startswith("._"):  # macOS keeps a file's attributes under such a name.
                continue
            match = _PATCH_FILE_NAME.fullmatch(entry.name)
            if not match or entry.is_dir():
                other_entries.append(entry)
            elif match["kind"].lower() != "toml":
                diff_files.append((match["name"], entry))
            elif match["name"].lower() in toml_files:
                twin = toml_files[match["name"].lower()]
                raise UsageError(
                    f"{twin} and {entry.name} have the same name.", "Rename or remove one of them."
                )
            else:
                toml_files[match["name"].lower()] = entry
        return cls(path, tuple(diff_files), toml_files, tuple(other_entries))

    def load_diffs(self) -> list[DiffPatch]:
        """Return a patch for each diff. Raise UsageError for a diff in a file that is not named as one."""
        self._refuse_misnamed_diffs()
        names: list[str] = []
        series: list[Diff] = []
        for name, path in self.diff_files:
            diffs = read_diffs(read_text(path), str(path))
            if not diffs and "cover-letter" not in name:
                raise UsageError(
                    f"{path} holds no diff.", "Make it with `git format-patch`, or move it away."
                )
            for number, diff in enumerate(diffs, 1):
                names.append(name if len(diffs) == 1 else f"{name}#{number}")
                series.append(diff)
        return [
            DiffPatch(name, series[index], followed_by=tuple(series[index + 1 :]))
            for index, name in enumerate(names)
        ]

    def describe_unused(self, used_names: Collection[str], all_folders: Collection[Path]) -> Iterator[str]:
        """Yield a warning for each patch that is in the folder but, as its name or place says, is not applied."""
        used_toml_files = self.toml_files.keys() & {name.lower() for name in used_names}
        if not self.diff_files and not used_toml_files:
            yield (
                f"{self.path} gives no patch: it has no .patch, .diff or .mbox file, and no .toml file that "
                "the recipe's `patches` names."
            )
        for name, path in self.toml_files.items():
            if name not in used_toml_files and _contains(path, _HUNK_TABLE):
                yield f'{path} is not applied, because the recipe\'s `patches` does not have "{name}".'
        for entry in self.other_entries:
            if entry.is_dir():
                if entry not in all_folders and _holds_diff_files(entry):
                    yield f"The patches in {entry} are not applied. Give that folder a --patch-dir of its own."
            elif _BACKUP_OR_DISABLED.search(entry.name) and _looks_like_a_diff(entry):
                yield f"{entry} is not applied, because its name marks it as a backup or as disabled."
            elif entry.suffix.lower() not in _DOCUMENT_SUFFIXES and _contains(entry, _HUNK_TABLE):
                yield f"{entry} is not applied, because its name does not end in .toml."

    def _refuse_misnamed_diffs(self) -> None:
        """Raise UsageError for a diff whose name says neither that it is a patch nor that it is set aside."""
        for entry in self.other_entries:
            if entry.is_file() and not _BACKUP_OR_DISABLED.search(entry.name) and _looks_like_a_diff(entry):
                raise UsageError(
                    f"{entry} looks like a patch, but its name does not end in .patch, .diff or .mbox.",
                    "To apply it, unpack it if it is compressed, and give it such a name. To leave it out, "
                    "move it away or add .disabled to its name.",
                )


def _natural_order(path: Path) -> str:
    """Return a sort key by which `2-a.patch` comes before `10-b.patch`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name.lower())


def _looks_like_a_diff(path: Path) -> bool:
    """Return whether a file's name or content is a diff's. A document may quote a diff without being one."""
    if path.suffix.lower() in _DOCUMENT_SUFFIXES:
        return False
    return bool(_DIFF_SUFFIX_INSIDE_A_NAME.search(path.name)) or _contains(path, _START_OF_A_DIFF)


def _contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Return whether the start of a file of unknown kind has this ASCII pattern, in UTF-8 or in UTF-16."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_BYTES_TO_RECOGNISE)
    return pattern.search(start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")) is not None


def _holds_diff_files(folder: Path) -> bool:
    """Return whether a visible folder has a diff file, directly or one level down."""
    if folder.name.startswith("."):
        return False
    return any(
        _DIFF_SUFFIX_INSIDE_A_NAME.search(path.name) for path in (*folder.glob("*"), *folder.glob("*/*"))
    )
