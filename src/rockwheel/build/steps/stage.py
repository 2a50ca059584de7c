"""Puts the recipe's files into the source tree, and clears what another target left there."""

import glob
import re
import shutil
from pathlib import Path

from rockwheel.build.job import Job, Staging, aotriton_folder
from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.findings import Finding
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import machine_of
from rockwheel.system.files import link_or_copy, remove, write_if_changed
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.system.state import STATE_FOLDER, load_state, save_state

_MACHINE = "x64"
_STEERING = re.compile("_ARCH|^AOTRITON_|_ATTENTION$", re.IGNORECASE)


def candidates(staging: Staging) -> list[Path]:
    """The files that the source patterns name, best first. PATH is never searched."""
    return [Path(hit) for pattern in staging.sources for hit in sorted(glob.glob(pattern, recursive=True))]  # noqa: PTH207


def choose_source(staging: Staging) -> Path | None:
    """The first candidate that is built for our machine; a redist folder holds several machines' builds."""
    found = candidates(staging)
    if not found or not staging.file.path.lower().endswith((".dll", ".pyd")):
        return next(iter(found), None)
    faults = []
    for path in found:
        try:
            machine = machine_of(path)
        except FormatError as error:
            faults.append(("bad-binary", f"{path} is not a DLL: {error}"))
            continue
        if machine == _MACHINE:
            return path
        faults.append(("wrong-machine", f"{path} is built for {machine}, not {_MACHINE}."))
    code, message = faults[0]
    name = staging.file.name
    fix = f"Name the {_MACHINE} build with --dll {name}=PATH."
    raise RefusedError([Finding(code, "error", staging.file.path, name, message, fix)])


def stage(job: Job) -> None:
    """Stage each file whose source exists by now. Called before configure, and again after compiling."""
    for staging in job.staged:
        file = staging.file
        if staging.content is not None:
            content = staging.content.encode()
        elif source := choose_source(staging):
            content = source.read_bytes()
        elif file.when == "before-configure" and (staging.sources or not file.optional):
            raise HostError(
                f"{file.name} was not found at {' or '.join(staging.sources) or 'any known place'}.",
                f"Install what provides it, or name the file with --dll {file.name}=PATH.",
            )
        else:
            continue
        write_if_changed(job.source / file.path, content)


def stage_aotriton(job: Job) -> None:
    """PyTorch ships every image of a prebuilt aotriton, so it is shown one without the other families'."""
    view = aotriton_folder(job.work)
    remove(view)
    if job.aotriton:
        images = Path(job.recipe.images or "").name

        def other_families(folder: str, names: list[str]) -> set[str]:
            return set(names) - set(job.image_folders) if Path(folder).name == images else set()

        shutil.copytree(
            job.aotriton,
            view,
            ignore=other_families,
            copy_function=lambda a, b: link_or_copy(Path(a), Path(b)),
        )


def _record(job: Job) -> Path:
    return job.source / STATE_FOLDER / "outputs.json"


def _ownership(job: Job) -> str:
    """Names the build that made the tree's per-target files, and the state it left them in."""
    files = [snapshot(job.source / path) for path in job.recipe.per_target]
    release = snapshot(job.source / job.recipe.images_list) if job.recipe.images_list else None
    steering = {name: value for name, value in job.environment.deciding.items() if _STEERING.search(name)}
    return fingerprint([job.cmake_dir, job.arch.targets, job.staged, files, release, steering])


def clear_leftovers(job: Job, *, always: bool) -> None:
    """Remove per-target files unless this very job left them, with the stamps that would stop their return."""
    state = load_state(_record(job))
    if always or state.get("owner") != _ownership(job):
        for pattern in job.recipe.stamps:
            for stamp in list(job.cmake_dir.glob(pattern)):
                remove(stamp)
        for path in (*job.recipe.per_target, *state.get("staged", ())):
            remove(job.source / path)
    save_state(_record(job), {"staged": _staged_paths(job)})


def claim_outputs(job: Job) -> None:
    save_state(_record(job), {"owner": _ownership(job), "staged": _staged_paths(job)})


def _staged_paths(job: Job) -> list[str]:
    return [staging.file.path for staging in job.staged if staging.sources or staging.content is not None]
