"""The wheels and folders that stand beside a wheel. Their DLLs are parsed only when one is imported."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.formats.archive import MemberReader
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image, Linkage, read_linkage
from rockwheel.formats.rocm_init import RocmInit
from rockwheel.formats.wheel import Metadata, WheelArchive, reading
from rockwheel.verification.inventory import find_rocm_init, spooled


@dataclass(frozen=True)
class Sibling:
    label: str
    files: tuple[str, ...]
    """Paths with forward slashes. Empty files are left out: they provide nothing."""
    linkage: Callable[[str], Linkage]
    metadata: Metadata | None = None
    rocm_init: RocmInit | None = None


def open_sibling(path: Path) -> Sibling:
    return _open_folder(path) if path.is_dir() else _open_wheel(path)


def _open_folder(folder: Path) -> Sibling:
    def linkage(name: str) -> Linkage:
        try:
            with (folder / name).open("rb") as file:
                return read_linkage(Image(file))
        except (OSError, FormatError) as error:
            raise _unreadable(name, folder, error) from error

    files = (path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    names = sorted(path.relative_to(folder).as_posix() for path in files)
    return Sibling(folder.resolve().name, tuple(names), linkage)


def _open_wheel(path: Path) -> Sibling:
    def linkage(name: str) -> Linkage:
        with (
            reading(path),
            path.open("rb") as file,
            spooled(MemberReader(file, archive.files[name]).blocks()) as content,
        ):
            try:
                return read_linkage(Image(content))
            except FormatError as error:
                raise _unreadable(name, path, error) from error

    with reading(path):
        archive = WheelArchive(path)
        names = sorted(name for name, entry in archive.files.items() if entry.file_size)
        return Sibling(path.name, tuple(names), linkage, archive.metadata(), find_rocm_init(archive))


def _unreadable(name: str, holder: Path, error: Exception) -> UsageError:
    return UsageError(f"Cannot read {name} in {holder}: {error}.", "Give a sound copy with --with.")
