"""Works out the version, origin and licence of each DLL that a recipe stages."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from rockwheel import data
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.payload import Staging, candidates
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.file_version import file_version
from rockwheel.formats.wheels.build_record import StagedDll
from rockwheel.system.host import Host
from rockwheel.toolchain import libuv

UNKNOWN = "unknown"
_NOT_REDISTRIBUTABLE = "debug_nonredist"
_VISUAL_STUDIO_TERMS = (
    "Microsoft Visual Studio licence terms, which do not list this folder as redistributable"
)


def supplied_dlls(job: Job, host: Host, digests: Mapping[str, str]) -> tuple[StagedDll, ...]:
    """Describe the DLLs that came from outside the build. `digests` has the SHA-256 of each staged file."""
    dlls = []
    for staging in _dll_stagings(job, digests):
        if staging.file.when == "before-configure" or _is_given(job, staging) or _is_prebuilt(job, staging):
            source = next(iter(candidates(staging)), None)
            dlls.append(_describe(job, host, staging, source, digests[staging.file.path]))
    return tuple(dlls)


def built_dlls(job: Job, host: Host, paths: Collection[str]) -> tuple[StagedDll, ...]:
    """Describe the recipe's DLLs among these paths of the wheel, which the build itself has made."""
    return tuple(_describe(job, host, staging, None, None) for staging in _dll_stagings(job, paths))


def _dll_stagings(job: Job, paths: Collection[str]) -> list[Staging]:
    stagings = job.payload.files
    return [
        staging
        for staging in stagings
        if staging.file.path in paths and staging.file.name.lower().endswith(".dll")
    ]


def _is_given(job: Job, staging: Staging) -> bool:
    return staging.file.name.lower() in map(str.lower, job.settings.dll)


def _is_prebuilt(job: Job, staging: Staging) -> bool:
    return staging.file.flash_attention and job.payload.aotriton is not None


def _describe(job: Job, host: Host, staging: Staging, source: Path | None, sha256: str | None) -> StagedDll:
    """Describe one DLL. `source` is the file that was copied, or None if the build made the DLL."""
    file = staging.file
    known = data.load("staged_dlls").get(file.name.lower(), {})
    licence = known.get("licence", UNKNOWN)
    if source is None:
        route = f"made by the build of {job.project.recipe.name}"
    elif _NOT_REDISTRIBUTABLE in map(str.lower, source.parts):
        route, licence = f"from Visual Studio's {_NOT_REDISTRIBUTABLE} folder", _VISUAL_STUDIO_TERMS
    elif _is_given(job, staging):
        route = "supplied with --dll"
    elif _is_prebuilt(job, staging):
        route = "from a prebuilt aotriton"
    elif source.is_relative_to(host.cache / "libuv"):
        route = f"compiled by rockwheel from release {libuv.VERSION}"
    else:
        route = "copied from the build machine"
    version = file.version or _own_version(job.layout.source / file.path)
    if source:
        version = version or _version_in(source.parent, known.get("header"))
    else:
        version = version or _version_in(job.layout.source, known.get("script"))
    return StagedDll(
        path=file.path,
        version=version or UNKNOWN,
        origin=file.origin or f"{known.get('upstream', file.name)}, {route}",
        licence=file.licence or licence,
        sha256=sha256,
    )


def _own_version(dll: Path) -> str | None:
    """Return the version that a DLL states. One that is absent or damaged is left to the checks."""
    with suppress(FileNotFoundError, FormatError), dll.open("rb") as file:
        return file_version(file)
    return None


def _version_in(folder: Path, place: Mapping[str, str] | None) -> str | None:
    """Return the version that a pattern of data/staged_dlls.toml finds in its file below this folder."""
    if place is None or not (folder / place["file"]).is_file():
        return None
    match = re.search(place["pattern"], (folder / place["file"]).read_text("utf-8", "replace"))
    return ".".join(match.groups()) if match else None
