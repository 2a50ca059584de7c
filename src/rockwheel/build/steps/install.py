"""Installs a job's wheels into the user's environment as pip would, but replaces only the files that changed.

New files are first unpacked into a staging folder inside the environment. While they move into place, RECORD
lists both the old files and the new ones, without a hash. So after a kill pip can still uninstall, and the
next run writes those files again.
"""

import glob
import os
import posixpath
import shutil
import warnings
import zipfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from subprocess import list2cmdline
from typing import BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.records import Hash, RecordEntry
from installer.sources import WheelFile
from installer.utils import Scheme
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.build.facts import Installed
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.build.work_folder.state import WheelRecord
from rockwheel.core.errors import UsageError
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.archive import MemberReader
from rockwheel.formats.wheels.device_wheels import host_project
from rockwheel.formats.wheels.wheel import (
    RecordRow,
    WheelArchive,
    format_record,
    installed_path,
    parse_name,
    parse_record,
    reading,
    windows_markers,
)
from rockwheel.system.files import any_length, remove, rename_over, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.pip import Index

_STAGING = ".rockwheel-install"
_SCHEME_FOLDERS = {
    "purelib": "",
    "platlib": "",
    "scripts": "../../Scripts/",
    "data": "../../",
    "headers": "../../Include/",
}
"""Each part of a wheel goes to this folder, relative to site-packages."""

Record = dict[str, RecordRow]
"""A distribution's rows of RECORD are found by their paths, which are relative to site-packages."""


def run_install(run: JobRun, record: WheelRecord) -> None:
    """Install the job's wheels into the environment that --install names."""
    job = run.job
    assert job.goal.install
    wheels = [job.layout.wheels / name for name in record.result]
    run.outcome.installed = install_wheels(wheels, job.goal.install, job.checks.index, run.host)


def install_wheels(wheels: Sequence[Path], target: InstallTarget, index: Index, host: Host) -> Installed:
    """Install a wheel, or a host wheel and then its device wheels, in place of the project's earlier build.

    Dependencies are not installed. The result has the pip command for those that the environment lacks.
    """
    new_wheels = [_NewWheel.read(wheel) for wheel in wheels]
    new_paths = {installed_path(path) for wheel in new_wheels for path in wheel.record}
    with host.lock(target.prefix / f"{_STAGING}.lock", f"the environment {target.prefix}"):
        environment = _Environment(target)
        earlier_build = environment.find_with_device_wheels(new_wheels[0].project)
        if environment.staging.exists():
            host.progress.warn(f"An earlier install into {target.prefix} was interrupted. Repairing it.")
        # Device wheels hold the kernels of one build, and the loader would pair them with our binaries.
        for project in earlier_build.keys() - {wheel.project for wheel in new_wheels}:
            environment.uninstall(earlier_build[project])
        for wheel in new_wheels:
            environment.install(wheel, earlier_build.get(wheel.project), new_paths)
        remove(environment.staging)
    missing = _missing_requirements(new_wheels, target)
    pip_command = None
    if missing:
        pip_install = list2cmdline([target.python, "-m", "pip", "install", *index.flags])
        pip_command = " ".join([pip_install, *(f'"{requirement}"' for requirement in missing)])
    return Installed(str(target.python), environment.files_written, environment.files_removed, pip_command)


@dataclass(frozen=True)
class _NewWheel:
    """Describes a wheel that is to be installed."""

    path: Path
    project: str
    dist_info: str
    record: Record
    requires: tuple[Requirement, ...]

    @classmethod
    def read(cls, path: Path) -> "_NewWheel":
        with reading(path):
            archive = WheelArchive(path)
            record = {row.path: row for row in archive.record() or ()}
            return cls(path, parse_name(path).name, archive.dist_info, record, archive.metadata().requires)


@dataclass(frozen=True)
class _OldDistribution:
    """Describes a distribution that the environment has, whether pip or rockwheel installed it."""

    dist_info: Path
    record: Record
    recorded_at_ns: int

    @classmethod
    def read(cls, dist_info: Path, project: str) -> "_OldDistribution":
        record_file = dist_info / "RECORD"
        try:
            # A damaged name must not hide the other rows.
            rows = parse_record(record_file.read_text("utf-8", "replace").encode())
        except (FileNotFoundError, NotADirectoryError, FormatError) as error:
            raise UsageError(
                f"{dist_info} does not list the files of that {project}, so they cannot be replaced.",
                f"Remove it first, with `pip uninstall {project}` or the tool that installed it.",
            ) from error
        with_slashes = (row._replace(path=row.path.replace("\\", "/")) for row in rows if row.path)
        return cls(dist_info, {row.path: row for row in with_slashes}, record_file.stat().st_mtime_ns)


class _Environment:
    """Changes the files of an environment, and counts them. The caller holds the environment's lock."""

    def __init__(self, target: InstallTarget) -> None:
        self._python = target.python
        self._prefix = any_length(target.prefix)
        self._site = any_length(target.site)
        self.staging = self._prefix / _STAGING
        """This folder exists only during an install, so finding it shows that one was interrupted."""
        self._staged_site = self.staging / "Lib" / "site-packages"
        self.files_written = 0
        self.files_removed = 0

    def find_with_device_wheels(self, project: str) -> dict[str, _OldDistribution]:
        """Return the installed distributions of a project and of its device wheels, by their projects' names."""
        found = {}
        for entry in sorted(self._site.glob("*")):
            name = canonicalize_name(entry.stem.partition("-")[0])
            if entry.suffix in (".dist-info", ".egg-info", ".egg-link") and host_project(name) == project:
                found[str(name)] = _OldDistribution.read(entry, name)
        return found

    def uninstall(self, old: _OldDistribution) -> None:
        """Remove a distribution. Its .dist-info folder goes last and at once, so a kill leaves no unlisted file."""
        self._empty_staging()
        for path in old.record:
            if not path.startswith(f"{old.dist_info.name}/"):
                self._remove_file(path)
        rename_over(old.dist_info, self.staging / old.dist_info.name)
        self.files_removed += len(old.record)

    def install(self, wheel: _NewWheel, old: _OldDistribution | None, new_paths: Collection[str]) -> None:
        """Put a wheel in the place of `old`, its earlier version.

        `new_paths` are the files of all the wheels being installed. None of them is removed, since a file
        may have moved from a device wheel into the host wheel.
        """
        self._empty_staging()
        intact = self._intact_files(old) if old else {}
        new_record = _unpack(wheel, self._staged_site, self._python, intact)
        record_path = f"{wheel.dist_info}/RECORD"
        changed = [
            path for path, row in new_record.items() if intact.get(path) != row and path != record_path
        ]
        dropped = old.record.keys() - new_record.keys() if old else set()
        # Bytecode goes with its source file.
        obsolete = [path for path in dropped if path not in new_paths and "__pycache__/" not in path]
        if not (changed or dropped):
            return

        interim_record = intact | {path: RecordRow(path) for path in (*changed, *obsolete, record_path)}
        if old:
            self._take_over_dist_info(old, wheel.dist_info, interim_record, obsolete)
        else:
            self._create_dist_info(wheel.dist_info, interim_record)
        # These go first: a file may give way to a folder, or to its name in another case.
        for path in obsolete:
            self._remove_file(path)
        for path in changed:
            file = _locate(self._site, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            _remove_bytecode(file)
            rename_over(_locate(self._staged_site, path), file)
        _write_record(self._site / wheel.dist_info, new_record)
        self.files_written += len(changed)
        self.files_removed += len(obsolete)

    def _empty_staging(self) -> None:
        self.staging.mkdir(exist_ok=True)
        for leftover in self.staging.iterdir():
            remove(leftover)

    def _intact_files(self, old: _OldDistribution) -> Record:
        """Return the rows of the files that nobody has edited or removed since RECORD was written."""
        intact = {}
        site_prefix = f"{self._site}{os.sep}"
        for path, row in old.record.items():
            # A Path for each file would take most of an install's time.
            file = _locate(self._site, path) if path[0] == "." else site_prefix + path.replace("/", os.sep)
            with suppress(OSError, ValueError):
                status = os.stat(file)  # noqa: PTH116
                if (
                    row.digest
                    and str(status.st_size) == row.size
                    and status.st_mtime_ns <= old.recorded_at_ns
                ):
                    intact[path] = row
        return intact

    def _take_over_dist_info(
        self, old: _OldDistribution, new_name: str, interim_record: Record, obsolete: Iterable[str]
    ) -> None:
        """Give the old .dist-info folder the interim RECORD and the new version's name."""
        _write_record(old.dist_info, interim_record)
        if old.dist_info.name == new_name:
            return
        rename_over(old.dist_info, self._site / new_name)
        for path in obsolete:
            folder, _, name = path.partition("/")
            if folder == old.dist_info.name and name != "RECORD":
                remove(self._site / new_name / name)

    def _create_dist_info(self, name: str, interim_record: Record) -> None:
        """Put a whole .dist-info folder in place at once, so that pip never meets one without its METADATA."""
        copy = self.staging / name
        shutil.copytree(self._staged_site / name, copy)
        _write_record(copy, interim_record)
        self._site.mkdir(parents=True, exist_ok=True)
        rename_over(copy, self._site / name)

    def _remove_file(self, path: str) -> None:
        """Remove a file that RECORD lists, with its bytecode and the folders that it leaves empty.

        Python would import an empty folder as a namespace package. Nothing outside the environment is touched.
        """
        file = _locate(self._site, path)
        if not (file.is_relative_to(self._prefix) and file.is_file()):
            return
        remove(file)
        _remove_bytecode(file)
        with suppress(OSError):
            file.with_name("__pycache__").rmdir()
        with suppress(OSError):  # raised at the first folder that is not empty
            for folder in file.parents:
                folder.rmdir()


@dataclass
class _StagingDestination(SchemeDictionaryDestination):
    """Receives a wheel's files from the `installer` library, and collects their rows instead of writing RECORD."""

    _: KW_ONLY
    wheel: _NewWheel
    archive: zipfile.ZipFile
    unpacked: Record = field(default_factory=dict)

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        """Write one file. A plain member is not hashed again, since the verify step has just checked its hash."""
        row = self.wheel.record.get(path)
        if row is None or _SCHEME_FOLDERS[scheme]:
            return super().write_to_fs(scheme, path, stream, is_executable)
        file = Path(self.scheme_dict[scheme], path)
        file.parent.mkdir(parents=True, exist_ok=True)
        assert self.archive.fp
        with reading(self.wheel.path), file.open("wb") as copy:
            copy.writelines(MemberReader(self.archive.fp, self.archive.getinfo(path)).blocks())
        return RecordEntry(path, Hash(row.algorithm, row.digest), int(row.size))

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        for entry_scheme, entry in records:
            path = _SCHEME_FOLDERS[entry_scheme] + entry.path
            if entry.hash_:
                self.unpacked[path] = RecordRow(path, entry.hash_.name, entry.hash_.value, str(entry.size))
            else:
                self.unpacked[path] = RecordRow(path)


def _unpack(wheel: _NewWheel, staged_site: Path, python: Path, intact: Record) -> Record:
    """Unpack the wheel's metadata, its scripts and each file that differs from `intact`. Return its whole record."""
    unchanged = {
        path: row
        for path, row in wheel.record.items()
        if intact.get(path) == row and not path.startswith(f"{wheel.dist_info}/")
    }
    folders = {scheme: str(_locate(staged_site, folder)) for scheme, folder in _SCHEME_FOLDERS.items()}
    with warnings.catch_warnings(), zipfile.ZipFile(wheel.path) as archive:
        warnings.simplefilter("ignore")  # The library warns of any __pycache__ folder in the wheel.
        archive.filelist = [entry for entry in archive.filelist if entry.filename not in unchanged]
        destination = _StagingDestination(folders, str(python), "win-amd64", wheel=wheel, archive=archive)
        installer.install(WheelFile(archive), destination, {"INSTALLER": b"rockwheel\n"})
    return unchanged | destination.unpacked


def _write_record(dist_info: Path, record: Record) -> None:
    write_if_changed(dist_info / "RECORD", format_record(sorted(record.values())))


def _locate(site: Path, path: str) -> Path:
    """Return the file that a path in RECORD names. Each `..` is resolved, since Windows takes none in a long path."""
    folder = site
    parts = posixpath.normpath(path).split("/")
    while parts[:1] == [".."]:
        folder = folder.parent
        del parts[0]
    return folder / "/".join(parts)


def _remove_bytecode(file: Path) -> None:
    """Remove a module's cached bytecode. Python would trust it if the new source had the same size and second."""
    if file.suffix == ".py":
        for compiled in file.with_name("__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc"):
            remove(compiled)


def _missing_requirements(wheels: Iterable[_NewWheel], target: InstallTarget) -> list[str]:
    """Return the wheels' requirements that the environment does not meet, without their markers."""
    versions = {
        canonicalize_name(distribution.name or ""): distribution.version
        for distribution in distributions(path=[str(target.site)])
    }
    markers = windows_markers(target.version)
    missing = []
    for wheel in wheels:
        for requirement in wheel.requires:
            if requirement.marker and not requirement.marker.evaluate(markers):
                continue
            version = versions.get(canonicalize_name(requirement.name))
            if not (version and requirement.specifier.contains(version, prereleases=True)):
                missing.append(str(requirement).partition(";")[0].strip())
    return list(dict.fromkeys(missing))
