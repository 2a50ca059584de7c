"""Tells whether the packages that a build inherits from rockwheel are enough, so that it needs no index."""

from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement


def all_inherited(requirements: Iterable[str], files: Sequence[Path], folders: Sequence[str]) -> bool:
    """Anything but a plain name and version is left to uv."""
    lines = [line for file in files for line in file.read_bytes().decode("latin-1").splitlines()]
    covered = {"", *(f"-r {file.name}" for file in files)}
    wanted = {*requirements, *(line.partition("#")[0].strip() for line in lines)} - covered
    return bool(folders) and all(_is_inherited(text, folders) for text in wanted)


def _is_inherited(text: str, folders: Sequence[str]) -> bool:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        return False
    if wanted.extras or wanted.url or wanted.marker:
        return False
    found = next(iter(distributions(name=wanted.name, path=list(folders))), None)
    return found is not None and wanted.specifier.contains(found.version, prereleases=True)
