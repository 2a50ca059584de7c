"""Stops a build that would ignore an edit to a HIP copy in the user's checkout.

rockwheel never hipifies a checkout, but TheRock's scripts do, and so may the user. The build makes its
own HIP copies from the CUDA sources, so it must be sure that the checkout's copies hold nobody's work.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from posixpath import dirname

from rockwheel.core.errors import UsageError
from rockwheel.pytorch import hipify
from rockwheel.source.leftovers import left_by_builds, left_by_checkout
from rockwheel.system.files import any_length
from rockwheel.system.git import Git
from rockwheel.system.host import Host
from rockwheel.system.snapshot import Snapshot, signature

_MOST_FILES_IN_A_MESSAGE = 10


@dataclass(frozen=True)
class HipCopyCheck:
    """Compares the HIP copies in a checkout with what hipify makes, once the build's copy is up to date."""

    host: Host
    checkout: Path
    copy: Path
    patched: Mapping[str, bytes | None]
    """This has the content of each file that the build's patches change, or None if they delete it."""
    inputs: Collection[str]
    """The build takes these files from the patched checkout."""
    hip_copies: Mapping[str, str]
    """This maps each file that hipify created to its CUDA source, or to "" if the source is not known."""
    convert: Callable[[Mapping[str, bytes]], Mapping[str, bytes]]
    """This hipifies the given sources, and returns their HIP copies."""

    def run(self, already_checked: Snapshot) -> Snapshot:
        """Raise UsageError for a HIP copy that is patched, edited or without a source.

        Return the signatures of the files that passed. Given as `already_checked`, they spare the next
        build from reading those files again.
        """
        self._refuse_patched_copies()
        files = self._files_in_hip_folders()
        self._refuse_orphans([name for name in files if name not in self.hip_copies])
        copies = {name: files[name] for name in files if name in self.hip_copies}
        self._refuse_edited_copies(
            {name: copies[name] for name in copies if copies[name] != already_checked.get(name)}
        )
        return copies

    def _files_in_hip_folders(self) -> Snapshot:
        """List the checkout's files in the folders that hipify writes to, including those that git ignores."""
        files: Snapshot = {}
        for folder in sorted({dirname(name) for name in self.hip_copies}):
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._path(folder)) as entries:
                files |= {
                    f"{folder}/{entry.name}": signature(entry.path) for entry in entries if entry.is_file()
                }
        return files

    def _refuse_patched_copies(self) -> None:
        """Raise UsageError if one of the build's patches changes a HIP copy, which hipify then overwrites."""
        for name, content in self.patched.items():
            if name in self.hip_copies and content is not None:
                raise UsageError(
                    f"A patch changes {name}, but hipify generates that file, so the change would be lost.",
                    f"Make the patch change {self._source_of(name) or 'the CUDA source'} instead.",
                )

    def _refuse_orphans(self, names: Sequence[str]) -> None:
        """Raise UsageError for a HIP copy whose CUDA source is gone, since CMake would still compile it."""
        orphans = [name for name in names if name in self.inputs and hipify.has_banner(self._read(name))]
        # A project may keep a file that hipify once wrote, and maintain it by hand.
        orphans = [name for name in orphans if self._committed_content(name) is None]
        if orphans:
            raise UsageError(
                f"{self.checkout} has HIP files that hipify generated from CUDA sources which no longer "
                f"exist, and the build would compile them:\n{_listing(sorted(orphans))}",
                "Delete them. To keep one as a source of your own, remove hipify's comment from its first line.",
            )

    def _refuse_edited_copies(self, files: Snapshot) -> None:
        """Raise UsageError unless each file is what hipify makes of some version of its source."""
        suspects = {name for name in files if not self._equals_the_builds_copy(name)}
        if suspects:
            suspects -= left_by_checkout(self.checkout) | left_by_builds(self.checkout, files)
        # A copy is merely out of date if it was made before the patches, or before an edit of its source.
        for read_version in (self.patched.get, self._read, self._committed_content):
            suspects -= self._made_from(suspects, read_version)
        if suspects:
            rows = [f"{name}: edit {self._source_of(name) or 'its source'}" for name in sorted(suspects)]
            raise UsageError(
                f"{self.checkout} has HIP files that differ from what hipify makes of their CUDA sources. The "
                f"build generates these files itself, so it would ignore an edit in them:\n{_listing(rows)}",
                "Make your change in the CUDA source, and delete the HIP file. If you edited none of them, they "
                "are out of date: delete them, or run hipify in the checkout again.",
            )

    def _equals_the_builds_copy(self, name: str) -> bool:
        """Return whether the checkout's file has the same code as the one that this build has generated."""
        path = any_length(self.copy / name)
        return path.is_file() and _same_code(self._read(name), path.read_bytes())

    def _made_from(self, names: Collection[str], read_version: Callable[[str], bytes | None]) -> set[str]:
        """Return those of the HIP copies that hipify makes from the sources as `read_version` gives them."""
        sources = {}
        for source in filter(None, map(self._source_of, names)):
            content = read_version(source)
            if content:
                sources[source] = content
        if not sources:
            return set()
        copies = self.convert(sources)
        return {name for name in names if name in copies and _same_code(self._read(name), copies[name])}

    def _source_of(self, name: str) -> str | None:
        """Return the CUDA source of a HIP copy, or None if it is not known."""
        return self.hip_copies[name] or self._sources_by_second_copy.get(name)

    @cached_property
    def _sources_by_second_copy(self) -> dict[str, str]:
        return hipify.sources_by_second_copy({*self.inputs, *self.hip_copies})

    def _path(self, name: str) -> Path:
        return any_length(self.checkout / name)

    def _read(self, name: str) -> bytes:
        """Return the content of a file of the checkout, which is empty if only a patch provides the file."""
        try:
            return self._path(name).read_bytes()
        except FileNotFoundError:
            return b""

    def _committed_content(self, name: str) -> bytes | None:
        """Return a file's content at the checkout's HEAD, or None if git does not have it there."""
        git = Git(self.host.runner, self.checkout)
        if not git.is_repository:
            return None
        completed = git.attempt("cat-file", "blob", f"HEAD:{name}")
        return None if completed.code else completed.stdout


def _same_code(first: bytes, second: bytes) -> bool:
    """Compare two HIP copies, apart from line ends and the `#line` directive that the build adds."""
    first, second = (
        content.replace(b"\r\n", b"\n").replace(hipify.FIRST_LINE, b"") for content in (first, second)
    )
    return first == second


def _listing(rows: Sequence[str]) -> str:
    """Return the first few rows as indented lines, followed by a count of the others."""
    lines = [f"  {row}" for row in rows[:_MOST_FILES_IN_A_MESSAGE]]
    if len(rows) > len(lines):
        lines.append(f"  and {len(rows) - len(lines)} more")
    return "\n".join(lines)
