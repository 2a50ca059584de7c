"""Watches the inputs whose changes ninja would miss, so that a rebuild gives the bytes of a clean build.

ninja rebuilds an output only if a file that it was made from is newer. That misses three kinds of change:

- A file outside the work folder changes but looks old, as a restored backup or an unpacked SDK does.
- A new header hides one that a compile has read, or answers a `__has_include`.
- A file that only a flag names changes, such as a response file.

Each is found by comparing with the record, and is cured by removing the outputs that it affects.
"""
# Paths are strings here, since there are tens of thousands.
# ruff: noqa: PTH116

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname, splitext

from rockwheel.build.work_folder.flag_paths import absolute_path
from rockwheel.build.work_folder.ninja_folder import NinjaFolder
from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.formats.cmake.ninja import read_outputs
from rockwheel.system.snapshot import changed_since, content_digest, signature, snapshot

_UNKNOWN = "unknown"
_HAS_INCLUDE = re.compile(rb'__has_include(?:_next)?\s*\(\s*[<"]([^>"]+)')


@dataclass(frozen=True)
class HiddenInputs:
    """Compares the hidden inputs of one CMake folder with its record, and keeps that record up to date."""

    folder: NinjaFolder
    work: Path
    record: CMakeRecord
    warn: Callable[[str], None]

    def discard_stale_outputs(self, new_in_copy: Iterable[str]) -> set[str]:
        """Remove what was made from an outside file that has changed, or from a header that is now hidden.

        Call this before CMake runs. Return the outside files that have changed.
        """
        record = self.record
        changed = self._changed_outside_files()
        if record.started > record.ended:
            changed |= self._catch_up_after_kill()
        listings = {folder: list_names(folder) for folder in record.listings}
        header_suffixes = {".h", ".hpp", *(splitext(header)[1] for header in record.headers)}
        new_files = [*new_in_copy, *self._new_outside_files(listings)]
        new_headers = [file for file in new_files if splitext(file)[1] in header_suffixes]

        if changed or (new_headers and record.headers):
            files_by_output = self.folder.files_by_output()
            stale = {output for output, files in files_by_output.items() if not changed.isdisjoint(files)}
            if stale:
                self.warn(f"{min(changed)} has changed, so what was made from it is made again.")
            self.folder.discard(stale | self._outputs_affected_by(new_headers, files_by_output))

        record.listings = listings
        # If this build is killed, its outputs must not pass for those of the old content.
        for file in changed:
            record.outside[file] = record.contents[file] = _UNKNOWN
        return changed

    def changed_flag_files(self) -> set[str]:
        """Return the files that flags have named and whose content has changed since."""
        digests = self.record.flag_files
        return {file for file in digests if content_digest(Path(file)) != digests[file]}

    def discard_for_flag_files(self) -> None:
        """Remove what was made with a response file that has changed. Call this once CMake has run."""
        changed = self.changed_flag_files()
        if changed:
            stale = self.folder.outputs_whose_flags_name(changed)
            if stale:
                self.warn(f"{min(changed)} has changed, so the commands whose flags name it run again.")
            self.folder.discard(stale)
        for file in changed | self.folder.flag_files():
            self.record.flag_files[file] = content_digest(Path(file))

    def note_files_read(self, folders: Iterable[NinjaFolder], system_include_folders: Iterable[str]) -> None:
        """Record the inputs of the build that has just ended. ninja ran in each of `folders`."""
        record = self.record
        headers, other_inputs = set(record.headers), set(record.outside)
        include_folders = set(system_include_folders)
        for folder in folders:
            headers |= self._recently_read_headers(folder)
            other_inputs |= folder.declared_inputs() | folder.flag_files()
            include_folders |= folder.include_folders()

        for file in self._outside(headers | other_inputs):
            current_signature = signature(file)
            if _modified(file) >= record.started:
                # The build may have read either the old or the new content.
                record.outside[file] = record.contents[file] = _UNKNOWN
            elif record.outside.get(file) != current_signature:
                record.outside[file] = current_signature
                record.contents[file] = content_digest(Path(file))
        record.headers = sorted(headers)
        # A quoted include is first looked for beside the file that has it.
        self._watch_folders(include_folders | set(map(dirname, headers)))
        record.ended = time.time_ns()

    def _outside(self, paths: Iterable[str]) -> list[str]:
        """Return those paths that lie outside the work folder."""
        work = self.work.as_posix() + "/"
        return [path for path in paths if not (path + "/").startswith(work)]

    def _changed_outside_files(self) -> set[str]:
        """Return the outside files with new content. A new hard link or owner changes only the signature."""
        record = self.record
        touched = [file for file in record.outside if signature(file) != record.outside[file]]
        return {file for file in touched if content_digest(Path(file)) != record.contents.get(file)}

    def _catch_up_after_kill(self) -> set[str]:
        """Learn the headers of a build that was killed. Return the outside files that may have changed since."""
        record = self.record
        record.headers = sorted({*record.headers, *self._recently_read_headers(self.folder)})
        inputs = self._outside({*record.headers, *self.folder.declared_inputs()} - record.outside.keys())
        return {file for file in inputs if changed_since(file, record.started)}

    def _recently_read_headers(self, folder: NinjaFolder) -> set[str]:
        """Return the headers of the compiles since the record's end. Listing all of PyTorch's takes seconds."""
        recent_outputs = []
        if self.record.headers:
            for output in read_outputs(folder.path):
                if _modified(absolute_path(folder.path, output)) >= self.record.ended:
                    recent_outputs.append(output)
            if not recent_outputs:
                return set()
        return set().union(*folder.headers_by_output(recent_outputs).values())

    def _watch_folders(self, include_folders: Iterable[str]) -> None:
        """Record the names in each outside folder where a new header could hide another.

        Those are the include folders, and their subfolders whose names occur in the path of some header.
        """
        record = self.record
        header_folders = set(map(dirname, record.headers))
        folder_names = {name.lower() for folder in header_folders for name in folder.split("/")}
        pending = self._outside({*include_folders, *record.listings})
        visited = set()
        while pending:
            folder = pending.pop()
            if folder in visited:
                continue
            visited.add(folder)
            if folder not in record.listings:
                record.listings[folder] = _names_older_than(folder, record.started)
            paths = [f"{folder}/{name}" for name in record.listings[folder] if name.lower() in folder_names]
            pending += [path for path in self._outside(paths) if _is_subfolder(path)]

    def _new_outside_files(self, listings: Mapping[str, list[str]]) -> list[str]:
        """Return the files that have appeared in the watched folders, with those in new subfolders."""
        new_files = []
        for folder, names in listings.items():
            new_names = set(names).difference(self.record.listings[folder])
            for path in self._outside(f"{folder}/{name}" for name in new_names):
                with suppress(OSError):  # The compiler cannot read it either.
                    new_files += [absolute_path(Path(path), name) for name in snapshot(Path(path))]
        return new_files

    def _outputs_affected_by(
        self, new_headers: Sequence[str], files_by_output: Mapping[str, list[str]]
    ) -> set[str]:
        """Return the outputs whose compile might now find one of the new headers."""
        if not new_headers:
            return set()
        headers_by_name = defaultdict(list)
        for header in self.record.headers:
            headers_by_name[basename(header).lower()].append(header)
        probers_by_name = _headers_by_probed_name(self.record.headers)
        include_folders = [folder + "/" for folder in (*self.folder.include_folders(), *self.record.listings)]

        affected: set[str] = set()
        for new_header in new_headers:
            name = basename(new_header).lower()
            readers = _readers(probers_by_name.get(name, ()), files_by_output)
            for old_header in headers_by_name[name]:
                if old_header != new_header:
                    readers |= _readers_that_may_prefer(
                        new_header, old_header, files_by_output, include_folders
                    )
            if readers - affected:
                self.warn(f"{new_header} is new, so the files that may now include it are compiled again.")
            affected |= readers
        return affected


def list_names(folder: str) -> list[str]:
    """Return the sorted names in a folder, or none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []


def rewrote_a_header(record: CMakeRecord, tree: Path, since: int) -> bool:
    """Return whether a header in the source tree that an earlier build read has been written since then."""
    prefix = tree.as_posix() + "/"
    return any(_modified(header) >= since for header in record.headers if header.startswith(prefix))


def _readers(headers: Iterable[str], files_by_output: Mapping[str, list[str]]) -> set[str]:
    """Return the outputs that were made from any of these headers."""
    wanted = set(headers)
    if not wanted:
        return set()
    return {output for output, files in files_by_output.items() if not wanted.isdisjoint(files)}


def _readers_that_may_prefer(
    new_header: str, old_header: str, files_by_output: Mapping[str, list[str]], include_folders: Iterable[str]
) -> set[str]:
    """Return the readers of `old_header` whose #include for it could also lead to `new_header`.

    Such an #include spells an ending that both paths share. So the search must start inside the folder that
    is left of the new header's path without that ending: in an include folder, or beside a file that is read.
    """
    new_parts, old_parts = new_header.split("/"), old_header.split("/")
    while new_parts and old_parts and new_parts[-1].lower() == old_parts[-1].lower():
        del new_parts[-1], old_parts[-1]
    start = "/".join(new_parts) + "/"
    readers = _readers([old_header], files_by_output)
    if any(folder.startswith(start) for folder in include_folders):
        return readers
    return {output for output in readers if any(file.startswith(start) for file in files_by_output[output])}


def _headers_by_probed_name(headers: Iterable[str]) -> dict[str, list[str]]:
    """Return the files that ask for each header name, in lower case, with `__has_include`."""
    probers = defaultdict(list)
    for header in headers:
        with suppress(OSError):
            for probed in _HAS_INCLUDE.findall(Path(header).read_bytes()):
                probers[basename(probed.decode(errors="replace")).lower()].append(header)
    return probers


def _names_older_than(folder: str, moment: int) -> list[str]:
    """List a folder without the names that have appeared since `moment`, which a compile may have missed."""
    names = list_names(folder)
    if not changed_since(folder, moment):
        return names
    return [name for name in names if not changed_since(f"{folder}/{name}", moment)]


def _is_subfolder(path: str) -> bool:
    """Return whether a path is a folder, and no link that leads back to one above it."""
    folder = Path(path)
    if not folder.is_dir():
        return False
    return not (folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve()))


def _modified(path: str) -> int:
    """Return a file's modification time, or -1 if it is absent. Unpacked files really have the time 0."""
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return -1
