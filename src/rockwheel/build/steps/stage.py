"""Puts the recipe's files into the copy of the tree, and clears what another target left there."""

import glob
import hashlib
from collections.abc import Sequence
from pathlib import Path

from rockwheel.build import compiler_launcher
from rockwheel.build.cmake_folder import Tools, discard_outdated, is_configuration
from rockwheel.build.job import LAUNCHER, Job, Staging
from rockwheel.build.state import CMakeRecord
from rockwheel.build.venv import prepare_build_venv
from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.findings import Finding
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import machine_of
from rockwheel.pytorch import features, flash_attention
from rockwheel.source.sync import Sync, SyncRecord
from rockwheel.system.files import remove, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.toolchain.libuv import provide_libuv

_MACHINE = "x64"


def stage(job: Job, sync: Sync, record: CMakeRecord, host: Host) -> Path:
    """All but the recipe's files. Returns the build environment's Python."""
    tools = Tools.of(job.toolchain, job.environment.deciding)
    discard_outdated(job.cmake_dir, record, tools, configuration(job, sync.record), host.progress.warn)
    _clear_leftovers(job, record)
    sync.repair()
    flash_attention.stage_prebuilt(job.aotriton, job.image_folders, job.work)
    features.write_probe(job.recipe.feature, job.work)
    write_if_changed(job.work / LAUNCHER, Path(compiler_launcher.__file__).read_bytes())
    venv = prepare_build_venv(job, host)
    provide_libuv(host, job.environment.whole)
    return venv.python


def configuration(job: Job, source: SyncRecord) -> str:
    """A digest of what CMake's cache was, or would be, filled from."""
    python = job.toolchain.python.executable
    return fingerprint(
        [job.environment.deciding, job.config_settings, python, source.digest(is_configuration)]
    )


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


def stage_files(staged: Sequence[Staging], tree: Path) -> dict[str, str]:
    """Stage each file whose source exists by now. Returns their SHA-256 by their paths."""
    hashes = {}
    for staging in staged:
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
        write_if_changed(tree / file.path, content)
        hashes[file.path] = hashlib.sha256(content).hexdigest()
    return hashes


def per_target_owner(job: Job) -> str:
    """Names the build that made the tree's per-target files, and the state it left them in."""
    listed = (*job.recipe.per_target, *filter(None, [job.recipe.images_list]))
    steering = flash_attention.steering_variables(job.environment.deciding)
    return fingerprint(
        [job.arch.targets, job.staged, [snapshot(job.source / path) for path in listed], steering]
    )


def _clear_leftovers(job: Job, record: CMakeRecord) -> None:
    """Remove per-target files unless a job like this left them, with the stamps that would stop their return."""
    if record.per_target_owner != per_target_owner(job):
        for pattern in job.recipe.stamps:
            for stamp in list(job.cmake_dir.glob(pattern)):
                remove(stamp)
        for path in (*job.recipe.per_target, *record.staged):
            remove(job.source / path)
    record.staged, record.per_target_owner = job.staged_paths, ""
