"""Keeps an index's own copies of its wheels, with the reports and test records beside them."""

from collections.abc import Collection, Iterator
from pathlib import Path

from rockwheel.core.progress import Progress
from rockwheel.formats.wheels.wheel import wheels_in
from rockwheel.release.index.checks import Hashes
from rockwheel.release.index.folders import foreign_project_folders
from rockwheel.release.index.record import IndexRecord
from rockwheel.release.index.result import IndexResult
from rockwheel.release.index.simple_pages import metadata_path
from rockwheel.release.output import copy_verified
from rockwheel.release.replacement import INDEX_FOLDER, index_copy
from rockwheel.release.reports import public_bytes, read_report, report_path
from rockwheel.release.test_records import read_records, records_folder, write_records
from rockwheel.system.files import remove, replacing, sha256, write_if_changed


class Copies:
    """The files in the project folders of one output folder's index. The caller holds that folder's lock."""

    def __init__(self, progress: Progress, folder: Path, record: IndexRecord, result: IndexResult) -> None:
        self._progress = progress
        self._folder = folder
        self._root = folder / INDEX_FOLDER
        self._record = record
        self._result = result
        self.foreign_folders = foreign_project_folders(folder, record)
        """Another tool wrote the pages in these project folders of the index, so they are left alone."""
        self.intact: Hashes = {}
        """These are the index's own copies of wheels that have the hash in its record."""

    def examine(self) -> list[Path]:
        """Note the intact copies, and return the damaged ones. Each is read, as damage may keep size and time."""
        damaged_copies = []
        for copy in self._all_copies():
            self._progress.update(copy.name)
            digest = sha256(copy)
            if self._record.files.setdefault(copy.name, digest) == digest:
                self.intact[copy] = digest
                self._serve_report(copy, copy)  # This stores an old report in its migrated form.
            else:
                damaged_copies.append(copy)
        return damaged_copies

    def add(self, wheel: Path, digest: str) -> None:
        """Give the index its own copy of a wheel and of its report, unless it has those bytes already."""
        copy = index_copy(self._folder, wheel)
        if self.intact.get(copy) != digest:
            with replacing(copy) as scratch:
                copy_verified(wheel, scratch, digest)
            self.intact[copy] = digest
            self._result.added.append(wheel.name)
        self._serve_report(wheel, copy)

    def add_test_records(self, copy: Path) -> None:
        """Add the output folder's test records to those beside a copy. They may arrive after the wheel has left."""
        stored = read_records(self._folder / copy.name, self._record.files)
        for file in stored.unreadable:
            self._progress.warn(f"{file} is damaged or comes from a newer rockwheel, so it is left out.")
        write_records(copy, stored.records)

    def remove_except(self, remaining: Collection[Path]) -> None:
        """Delete the damaged, superseded and retired copies, and the files that describe a wheel that is gone."""
        for copy in set(self._all_copies()).difference(remaining):
            remove(copy)
        descriptions = {
            path
            for copy in remaining
            for path in (metadata_path(copy), report_path(copy), records_folder(copy))
        }
        for project_folder in self._project_folders():
            for pattern in ("*.whl.metadata", "*.report.json", "*.tests"):
                for path in set(project_folder.glob(pattern)) - descriptions:
                    remove(path)

    def _serve_report(self, wheel: Path, copy: Path) -> None:
        """Write the wheel's report beside its copy, and remember if it shows a promoted release."""
        report = read_report(wheel)
        if report:
            write_if_changed(report_path(copy), public_bytes(report.document))
            if report.made_by == "promote":
                self._record.promoted.add(copy.name)

    def _project_folders(self) -> list[Path]:
        return [path for path in sorted(self._root.glob("*/")) if path not in self.foreign_folders]

    def _all_copies(self) -> Iterator[Path]:
        for project_folder in self._project_folders():
            yield from (copy for copy in wheels_in(project_folder) if copy == index_copy(self._folder, copy))
