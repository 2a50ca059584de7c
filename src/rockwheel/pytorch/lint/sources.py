"""Finds a tree's hand-written kernel sources, and follows their includes."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.hipify import sources_by_copy
from rockwheel.pytorch.lint.kernels import KERNEL_FOLDER
from rockwheel.pytorch.lint.outline import Outline, read_outline

_INCLUDE_FOLDERS = ("aten/src", "", "torch/csrc/api/include")
_COMPILED_SUFFIXES = (".cpp", ".cu", ".hip")


def possible_hip_copies(files: Iterable[str]) -> set[str]:
    """Return the names of the HIP copies that hipify makes of those files that are in a CUDA or cuDNN folder."""
    return {copy for copy, source in sources_by_copy(files).items() if "/cud" in posixpath.dirname(source)}


@dataclass(frozen=True)
class Visible:
    """Lists what a place in a file has seen, through includes at any depth."""

    headers: set[str]
    """Each header is spelled as in the directive that includes it."""
    exported_functions: set[str]


class Sources:
    """Reads each file of a tree at most once. A file's name is relative to the tree, with forward slashes."""

    def __init__(self, tree: Path, patched: Mapping[str, bytes | None]) -> None:
        """`patched` has contents that take the place of the tree's. None stands for a deleted file."""
        self._tree = tree
        self._patched = patched
        self._outlines: dict[str, Outline] = {}
        self._resolved_includes: dict[tuple[str, str], str | None] = {}

    def translation_units(self) -> list[str]:
        """Return the compiled files of the kernel folder. HIP copies are left out, since a fix goes in the source."""
        names = {name for name in self._patched if name.startswith(f"{KERNEL_FOLDER}/")}
        for folder, _, files in os.walk(self._tree / KERNEL_FOLDER):
            prefix = Path(folder).relative_to(self._tree).as_posix()
            names.update(f"{prefix}/{file}" for file in files if not file.startswith("."))
        compiled = {name for name in names if name.endswith(_COMPILED_SUFFIXES) and self._exists(name)}
        return sorted(compiled - possible_hip_copies(compiled))

    def outline(self, file: str) -> Outline:
        """Return the file's includes and definitions."""
        if file not in self._outlines:
            path = self._tree / file
            try:
                content = self._patched.get(file) or path.read_bytes()
            except OSError as error:
                raise UsageError(
                    f"Cannot read {path}: {error.strerror}.", "Make it a readable file."
                ) from error
            # A compiler accepts any encoding in comments and strings, so the lint does too.
            self._outlines[file] = read_outline(content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
        return self._outlines[file]

    def follow_includes(self, file: str, headers: Iterable[str]) -> Visible:
        """Return what becomes visible in a file through these includes of it, beside the file's own exports."""
        visible = Visible(headers=set(), exported_functions=set(self.outline(file).exported))
        visited_files: set[str] = set()
        pending = [(file, header) for header in headers]
        while pending:
            including_file, header = pending.pop()
            visible.headers.add(header)
            included_file = self._resolve(posixpath.dirname(including_file), header)
            if included_file and included_file not in visited_files:
                visited_files.add(included_file)
                outline = self.outline(included_file)
                visible.exported_functions.update(outline.exported)
                pending += [(included_file, include.header) for include in outline.includes]
        return visible

    def _exists(self, file: str) -> bool:
        """Return whether the patched tree has the file. One that a patch has emptied counts as absent."""
        return bool(self._patched[file]) if file in self._patched else (self._tree / file).is_file()

    def _resolve(self, folder: str, header: str) -> str | None:
        """Return the file that an include in `folder` means, or None for a generated or third-party header."""
        if header.startswith("ATen/ops/"):
            return None
        if (folder, header) not in self._resolved_includes:
            self._resolved_includes[folder, header] = self._search_include_path(folder, header)
        return self._resolved_includes[folder, header]

    def _search_include_path(self, folder: str, header: str) -> str | None:
        """Look for a header beside its includer and on the include path. A HIP copy leads to its CUDA source."""
        cuda_spelling = header.replace("hip", "cuda").replace("HIP", "CUDA")
        for spelling in dict.fromkeys((cuda_spelling, header)):
            for include_folder in (folder, *_INCLUDE_FOLDERS):
                file = posixpath.normpath(posixpath.join(include_folder, spelling))
                if self._exists(file):
                    return file
        return None
