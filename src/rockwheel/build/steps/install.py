"""Installs wheels as pip would, but replaces only the files that changed.

New files are unpacked beside the environment first. While they move into place, RECORD lists the old files
and the new ones without a hash. So after a kill pip can still uninstall, and the next run writes them again.
"""

import csv
import glob
import io
import os
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from subprocess import list2cmdline
from typing import Any, BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.records import RecordEntry
from installer.sources import WheelFile
from installer.utils import Scheme
from packaging.utils import canonicalize_name

from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import mask
from rockwheel.formats.wheels.archive import MemberReader
from rockwheel.formats.wheels.wheel import parse_metadata, parse_name, reading, windows_markers
from rockwheel.system.files import any_length, remove, rename_over, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.pip import Index

_STAGING = ".rockwheel-install"
_SCHEMES = {
    "purelib": "",
    "platlib": "",
    "scripts": "../../Scripts/",
    "data": "../../",
    "headers": "../../Include/",
}
_NO_HASH = ("", "")

Record = dict[str, tuple[str, str]]
"""Hash and size, by the path from site-packages."""


def install(wheels: Sequence[Path], target: InstallTarget, index: Index, host: Host) -> dict[str, Any]:
    """Returns what was done, for the report."""
    staging = any_length(target.prefix / _STAGING)
    with host.lock(target.prefix / f"{_STAGING}.lock", f"the environment {target.prefix}"):
        if staging.exists():
            host.progress.warn(f"An earlier install into {target.prefix} was interrupted. Repairing it.")
        written, removed = map(sum, zip(*(_install(wheel, target, staging) for wheel in wheels), strict=True))
        remove(staging)
    lacking = " ".join(f'"{each}"' for each in _lacking(wheels[0], target))
    command = mask(f"{list2cmdline([target.python, '-m', 'pip', 'install', *index.flags])} {lacking}")
    done = {"python": str(target.python), "written": written, "removed": removed}
    return done | {"pip_command": command if lacking else None}


@dataclass
class _Staging(SchemeDictionaryDestination):
    """Notes what it unpacks."""

    _: KW_ONLY
    wanted: Record
    blocks: Callable[[str], Iterable[bytes]]
    """A member's bytes, sooner than zipfile gives them."""
    record: Record = field(default_factory=dict)

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        if _SCHEMES[scheme] or path not in self.wanted:
            return super().write_to_fs(scheme, path, stream, is_executable)
        (file := Path(self.scheme_dict[scheme], path)).parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as copy:
            copy.writelines(self.blocks(path))
        # The checks have just compared this hash with the bytes.
        return RecordEntry.from_elements(path, *self.wanted[path])

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        for place, entry in records:
            path, digest, size = entry.to_row()
            self.record[_SCHEMES[place] + path] = (digest, size)


def _unpack(wheel: Path, site: Path, python: Path, present: Record) -> tuple[str, Record]:
    """All but the files that are present. Returns the name of the .dist-info folder, and the whole record."""
    with warnings.catch_warnings(), wheel.open("rb") as file, zipfile.ZipFile(wheel) as archive:
        warnings.simplefilter("ignore")  # of __pycache__ folders in the wheel
        source = WheelFile(archive)
        info, wanted = source.dist_info_dir, _parse(source.read_dist_info("RECORD"))
        same = {
            path: row
            for path, row in wanted.items()
            if present.get(path) == row and not path.startswith(info)
        }
        archive.filelist = [entry for entry in archive.filelist if entry.filename not in same]
        schemes = {name: str(_under(site, path)) for name, path in _SCHEMES.items()}

        def blocks(path: str) -> Iterator[bytes]:
            with reading(wheel):
                yield from MemberReader(file, archive.getinfo(path)).blocks()

        destination = _Staging(schemes, str(python), "win-amd64", wanted=wanted, blocks=blocks)
        installer.install(source, destination, {"INSTALLER": b"rockwheel\n"})
    return info, same | destination.record


def _install(wheel: Path, target: InstallTarget, staging: Path) -> tuple[int, int]:
    site, new_site = any_length(target.site), staging / "Lib" / "site-packages"
    old_info = _installed_info(site, parse_name(wheel).name)
    old = _parse(old_info.joinpath("RECORD").read_text("utf-8", "replace")) if old_info else {}
    present = _untouched(site, old, old_info.joinpath("RECORD").stat().st_mtime_ns) if old_info else {}
    if staging.exists():
        for leftover in staging.iterdir():  # the folder itself tells the next run of a kill
            remove(leftover)
    info, new = _unpack(wheel, new_site, target.python, present)
    listing = f"{info}/RECORD"
    changed = [path for path, row in new.items() if present.get(path) != row and path != listing]
    obsolete = [path for path in old.keys() - new.keys() if "__pycache__/" not in path]
    if not (changed or obsolete):
        return 0, 0

    during = _text(present | dict.fromkeys([*changed, *obsolete, listing], _NO_HASH))
    if old_info:
        write_if_changed(old_info / "RECORD", during)
        if old_info.name != info:
            rename_over(old_info, site / info)
            for path in obsolete:
                if path.startswith(f"{old_info.name}/") and not path.endswith("/RECORD"):
                    remove(site / info / path.partition("/")[2])
    else:  # it appears whole, so that pip never meets one without its METADATA
        shutil.copytree(new_site / info, staging / info)
        (staging / info / "RECORD").write_bytes(during)
        site.mkdir(parents=True, exist_ok=True)
        rename_over(staging / info, site / info)
    for path in obsolete:  # first, since a file may give way to a folder, or to its name in another case
        _discard(site, path, any_length(target.prefix))
    for path in changed:
        (file := _under(site, path)).parent.mkdir(parents=True, exist_ok=True)
        _remove_bytecode(file)
        rename_over(_under(new_site, path), file)
    write_if_changed(site / listing, _text(new))
    return len(changed), len(obsolete)


def _installed_info(site: Path, name: str) -> Path | None:
    for entry in site.iterdir() if site.is_dir() else ():
        if (
            entry.suffix.endswith(("-info", "-link"))
            and canonicalize_name(entry.stem.partition("-")[0]) == name
        ):
            if not (entry / "RECORD").is_file():
                raise UsageError(
                    f"{entry} does not list the files of that {name}, so they cannot be replaced.",
                    f"Remove it first, with `pip uninstall {name}` or the tool that installed it.",
                )
            return entry
    return None


def _parse(text: str) -> Record:
    return {
        row[0].replace("\\", "/"): (row[1], row[2]) for row in csv.reader(io.StringIO(text)) if len(row) == 3
    }


def _text(record: Mapping[str, tuple[str, str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows((path, *row) for path, row in sorted(record.items()))
    return text.getvalue().encode()


def _under(site: Path, path: str) -> Path:
    """Windows takes no `..` in a long path."""
    up = path.count("../") if path.startswith("../") else 0
    return (site.parents[up - 1] if up else site) / path[3 * up :]


def _untouched(site: Path, record: Record, recorded: int) -> Record:
    """The files that nobody has edited or removed since RECORD was written."""
    kept, prefix = {}, f"{site}{os.sep}"
    for path, row in record.items():
        with suppress(OSError, IndexError):
            # A Path for each file would take most of an install's time.
            status = os.stat(_under(site, path) if path[0] == "." else prefix + path.replace("/", os.sep))  # noqa: PTH116
            if row[0] and str(status.st_size) == row[1] and status.st_mtime_ns <= recorded:
                kept[path] = row
    return kept


def _remove_bytecode(file: Path) -> None:
    """Python tells a stale one only by the source's size and second."""
    if file.suffix == ".py":
        for compiled in file.with_name("__pycache__").glob(f"{glob.escape(file.stem)}.*.pyc"):
            remove(compiled)


def _discard(site: Path, path: str, prefix: Path) -> None:
    """With the folders that it leaves empty, which Python would import as namespace packages."""
    file = Path(os.path.normpath(_under(site, path)))
    if file.is_relative_to(prefix) and file.is_file():
        remove(file)
        _remove_bytecode(file)
        with suppress(OSError):
            file.with_name("__pycache__").rmdir()
        with suppress(OSError):
            for folder in file.parents:
                folder.rmdir()


def _lacking(wheel: Path, target: InstallTarget) -> list[str]:
    installed = {canonicalize_name(it.name or ""): it for it in distributions(path=[str(target.site)])}
    metadata = installed[canonicalize_name(parse_name(wheel).name)].read_text("METADATA") or ""
    markers = {**windows_markers(target.version), "extra": ""}
    lacking = []
    for wanted in parse_metadata(metadata.encode()).requires:
        found = installed.get(canonicalize_name(wanted.name))
        if (not wanted.marker or wanted.marker.evaluate(markers)) and not (
            found and found.version and wanted.specifier.contains(found.version, prereleases=True)
        ):
            lacking.append(str(wanted).partition(";")[0])
    return lacking
