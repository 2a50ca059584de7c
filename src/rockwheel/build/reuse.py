"""Decides what of the last run still holds: the wheel, the CMake cache, the objects."""

import glob
import os
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from rockwheel import data
from rockwheel.build.job import Job
from rockwheel.build.steps.stage import candidates, clear_leftovers
from rockwheel.formats.packing import PACKER
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.snapshot import Snapshot, fingerprint, matcher, snapshot
from rockwheel.system.state import STATE_FOLDER, load_state, save_state

MADE_BY_US = ".rockwheel-made"
_NEVER_INPUT = ("build", "dist", "*.egg-info", "*.whl", "*.report.json", ".rockwheel.lock*")
_CONFIGURATION = matcher(["*CMakeLists.txt", "*.cmake", "pyproject.toml"])


@dataclass(frozen=True)
class Inputs:
    """All that goes into a wheel, as it stood before the build."""

    tree: Snapshot
    tools: str
    settings: str
    rest: str

    @property
    def digest(self) -> str:
        return fingerprint([self.tree, self.tools, self.settings, self.rest])


def _written_record(job: Job) -> Path:
    return job.source / STATE_FOLDER / "written.json"


def _tree(job: Job) -> Snapshot:
    """The tree's files, less those that are just as a build left them."""
    written = load_state(_written_record(job)).get("files", {})
    return {name: mark for name, mark in _all_files(job).items() if written.get(name) != mark}


def _all_files(job: Job) -> Snapshot:
    top = job.source.resolve()
    inside = [path.relative_to(top).as_posix() for path in map(Path.resolve, job.ours) if top in path.parents]
    managed = [
        *job.recipe.per_target,
        *(each.file.path for each in job.staged if each.sources or each.content),
    ]
    return snapshot(job.source, [*_NEVER_INPUT, *map(glob.escape, [*inside, *managed])])


@cache
def our_code() -> str:
    return fingerprint(snapshot(Path(__file__).parents[1]))


def survey(job: Job) -> Inputs:
    toolchain = job.toolchain
    programs = [toolchain.llvm.tool("clang-cl"), toolchain.llvm.tool("lld-link"), toolchain.python.executable]
    folders = [
        toolchain.sdk.root,
        *toolchain.sdk.runtime_packages,
        data.bundled("cmake"),
    ]
    folders += [job.aotriton] if job.aotriton else []
    built_against = job.siblings if job.recipe.needs else ()
    tools = [
        [(path.resolve(), size_and_time(path)) for path in (*programs, *job.downloads, *built_against)],
        [(folder, snapshot(folder)) for folder in folders],
        toolchain.sdk.version,
        toolchain.environment,
        toolchain.build_tools,
    ]
    staged = [
        (path, snapshot(path))
        for each in job.staged
        for path in candidates(each)
        if not {job.work, job.cmake_dir} & set(path.parents)
    ]
    return Inputs(
        tree=_tree(job),
        tools=fingerprint(tools),
        settings=fingerprint([job.environment.deciding, job.config_settings]),
        rest=fingerprint([job.recipe.model_dump(), job.staged, staged, our_code(), PACKER]),
    )


def _intact_wheel(folder: Path, record: dict[str, Any]) -> Path | None:
    wheel = folder / record.get("wheel", "")
    return wheel if record.get("packer") == PACKER and size_and_time(wheel) == record.get("stamp") else None


def load_result(job: Job, inputs: Inputs) -> tuple[Path, dict[str, Any]] | None:
    """The wheel that these inputs gave before, with its record."""
    record = load_state(job.folder / "result.json")
    wheel = _intact_wheel(job.folder, record)
    return (wheel, record) if wheel and record["inputs"] == inputs.digest else None


def save_result(job: Job, record: dict[str, Any]) -> None:
    save_state(job.folder / "result.json", record)


def previous_wheel(job: Job) -> Path | None:
    """An earlier wheel whose compressed bytes may serve again: this target's, or else another's."""
    for folder in (job.folder, *sorted(job.folder.parent.iterdir())):
        record = load_state(folder / "result.json")
        if record.get("sound") and (wheel := _intact_wheel(folder, record)):
            return wheel
    return None


def remove_build_folders(job: Job) -> None:
    """A build folder inside the tree is the user's unless it has our mark."""
    if job.work in job.cmake_dir.parents or (job.cmake_dir / MADE_BY_US).exists():
        remove(job.cmake_dir)


def _record(job: Job) -> Path:
    """Lives in the folder that it describes, and so goes when that does."""
    return job.cmake_dir / "rockwheel.json"


def prepare_build_folder(job: Job, inputs: Inputs) -> Inputs:
    """Discard what ninja and CMake would wrongly trust. Returns the inputs as they then stand."""
    state = load_state(_record(job))
    fresh = state.get("tools") != inputs.tools
    if fresh:
        remove_build_folders(job)
        state = {}
    if not job.cmake_dir.exists():
        job.cmake_dir.mkdir(parents=True)
        (job.cmake_dir / MADE_BY_US).touch()
    clear_leftovers(job, always=fresh)

    before = state.get("tree", inputs.tree)
    changed = [name for name, mark in inputs.tree.items() if before.get(name) != mark]
    # The cache keeps a variable that is no longer set, and an option's old default.
    if state.get("settings") != inputs.settings or any(map(_CONFIGURATION.match, changed)):
        remove(job.cmake_dir / "CMakeCache.txt")
    # ninja sees only files newer than its outputs; a restored backup or an edit during a build is older.
    horizon = state.get("ended", time.time_ns())
    if backdated := [
        job.source / name for name in changed if (job.source / name).stat().st_mtime_ns <= horizon
    ]:
        for path in backdated:
            os.utime(path)
        inputs = replace(inputs, tree=_tree(job))
    # `settings` is left out until the build ends, so that a killed configure is not trusted.
    save_state(_record(job), {"tools": inputs.tools, "tree": inputs.tree})
    return inputs


def close_build_folder(job: Job, inputs: Inputs, wheel: Path) -> dict[str, Any]:
    """Record a finished build. Returns the start of the wheel's record."""
    generated = matcher(job.recipe.generated).match
    files = _all_files(job) if job.recipe.generated else {}
    written = {
        name: mark for name, mark in files.items() if inputs.tree.get(name) != mark and generated(name)
    }
    save_state(_written_record(job), {"files": written})
    inputs = replace(inputs, tree={name: mark for name, mark in inputs.tree.items() if name not in written})
    ended = time.time_ns()
    save_state(_record(job), {**load_state(_record(job)), "settings": inputs.settings, "ended": ended})
    for stale in job.folder.glob("*.whl"):
        if stale != wheel:
            remove(stale)
    return {
        "inputs": inputs.digest,
        "wheel": wheel.name,
        "stamp": size_and_time(wheel),
        "packer": PACKER,
        "ended": ended,
    }


def build_folder_made(job: Job, record: dict[str, Any]) -> bool:
    """Whether no other build has used the folder since the one that made this record."""
    return bool(load_state(_record(job)).get("ended") == record["ended"])
