"""Finds the files of a build that its commit does not have."""

import zlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder import upkeep
from rockwheel.formats.wheels.packing import Member
from rockwheel.source.sync_git import tracked_files
from rockwheel.system.files import any_length
from rockwheel.system.snapshot import GIT_EXCLUDE_FILE


def untracked_files_in_use(run: JobRun, members: Sequence[Member]) -> list[str]:
    """Return the files that git does not track, and that the build has read or the wheel holds."""
    layout, source = run.job.layout, run.state.source
    untracked = _untracked_inputs(run)
    if not untracked:
        return []
    files_read = upkeep.files_read(run)
    originals = {name: name for name in untracked}
    originals |= {
        copy: cuda_source for copy, cuda_source in source.hip_copies.items() if cuda_source in untracked
    }
    used = {originals[name] for name in originals if f"{layout.source.as_posix()}/{name}" in files_read}

    # An install rule may rename a file, so look for its content. That of a tracked file proves nothing.
    tracked_digests = {digest for name, (_, digest) in source.inputs.items() if name not in untracked}
    member_names = {member.name for member in members}
    contents = {(member.size, member.crc) for member in members}
    sizes = {size for size, _ in contents}
    for name in untracked:
        file = any_length(layout.source / name)
        if name in member_names and name not in run.staged:
            used.add(name)
        elif (
            source.inputs[name][1] not in tracked_digests and file.is_file() and file.stat().st_size in sizes
        ):
            content = file.read_bytes()
            if (len(content), zlib.crc32(content)) in contents:
                used.add(name)
    return sorted(used)


def _untracked_inputs(run: JobRun) -> set[str]:
    """Return the inputs that neither git tracks nor a patch or hipify has made."""
    project, source = run.job.project, run.state.source
    tracked = tracked_files(run.host, project.source) or set()
    untracked = set()
    for name in source.inputs.keys() - tracked - project.patched.files.keys() - source.hip_copies.keys():
        # A virtual environment in the checkout may hold this very wheel, installed.
        if "/site-packages/" in name or name.endswith(GIT_EXCLUDE_FILE):
            continue
        is_behind_tracked_link = any(str(folder) in tracked for folder in PurePosixPath(name).parents)
        if not is_behind_tracked_link:
            untracked.add(name)
    return untracked
