"""The hand-written sources of a tree, and the headers that they reach."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.hipify import sources_by_copy
from rockwheel.pytorch.lint.kernels import NATIVE
from rockwheel.pytorch.lint.outline import Outline, read_outline

_INCLUDE_ROOTS = ("aten/src", "", "torch/csrc/api/include")
_HIP_SPELLING = {"hip": "cuda", "HIP": "CUDA"}


def hipify_copies(files: Iterable[str]) -> set[str]:
    """Among the kernels, only CUDA's and cuDNN's folders get any."""
    return {copy for copy, source in sources_by_copy(files).items() if "/cud" in posixpath.dirname(source)}


class Sources:
    """Files are named relative to the tree, with forward slashes, and are read once."""

    def __init__(self, tree: Path, patched: Mapping[str, bytes | None]) -> None:
        self._tree, self._patched = tree, patched
        self._outlines: dict[str, Outline] = {}
        self._located: dict[tuple[str, str], str | None] = {}

    def translation_units(self) -> list[str]:
        """Hipify's copies are left out: an edit belongs in the original."""
        files = {
            Path(folder, name).relative_to(self._tree).as_posix()
            for folder, _, names in os.walk(self._tree / NATIVE)
            for name in names
            if not name.startswith(".")
        }
        files |= {file for file in self._patched if file.startswith(f"{NATIVE}/")}
        files = {file for file in files if file.endswith((".cpp", ".cu", ".hip")) and self._exists(file)}
        return sorted(files - hipify_copies(files))

    def _exists(self, file: str) -> bool:
        return bool(self._patched[file]) if file in self._patched else (self._tree / file).is_file()

    def outline(self, file: str) -> Outline:
        if file not in self._outlines:
            path = self._tree / file
            try:
                # A compiler accepts any encoding in comments and strings, so the lint does too.
                text = (self._patched.get(file) or path.read_bytes()).decode("utf-8-sig", "replace")
            except OSError as error:
                raise UsageError(
                    f"Cannot read {path}: {error.strerror}.", "Make it a readable file."
                ) from error
            self._outlines[file] = read_outline(text.replace("\r\n", "\n"))
        return self._outlines[file]

    def reach(self, file: str, headers: Iterable[str]) -> tuple[set[str], set[str]]:
        """What these includes of a file bring in, at any depth: the headers as spelled, and exported names."""
        spelled: set[str] = set()
        visited: set[str] = set()
        pending = [(file, header) for header in headers]
        while pending:
            includer, header = pending.pop()
            spelled.add(header)
            found = self._locate(posixpath.dirname(includer), header)
            if found and found not in visited:
                visited.add(found)
                pending += [(found, include.header) for include in self.outline(found).includes]
        return spelled, {name for each in (file, *visited) for name in self.outline(each).exported}

    def _locate(self, folder: str, header: str) -> str | None:
        """None for generated and third-party headers. A hipified name leads to its original."""
        if header.startswith("ATen/ops/"):
            return None
        if (folder, header) not in self._located:
            original = re.sub("hip|HIP", lambda word: _HIP_SPELLING[word[0]], header)
            candidates = (
                posixpath.normpath(posixpath.join(root, name))
                for name in dict.fromkeys((original, header))
                for root in (folder, *_INCLUDE_ROOTS)
            )
            found = (file for file in candidates if self._exists(file))
            self._located[folder, header] = next(found, None)
        return self._located[folder, header]
