"""Compiles one shard's share of a job's objects, so that the compiler cache holds them for the final build."""

from rockwheel.build.compile_costs import estimate_cost
from rockwheel.build.facts import ShardShare
from rockwheel.build.job_run import JobRun
from rockwheel.core.shards import Shard
from rockwheel.formats.cmake.ninja import phony_statement
from rockwheel.system.files import any_length, remove, write_if_changed

SHARD_MANIFEST = "shard.ninja"
"""This file in the CMake folder adds `SHARD_TARGET` to build.ninja. The objects would not fit on a command line."""
SHARD_TARGET = "rockwheel-shard"


def prepare_share(run: JobRun, shard: Shard) -> ShardShare:
    """Choose the shard's objects, and write the manifest that builds them."""
    job, folder = run.job, run.ninja_folder
    compiles = folder.compiles(job.goal.cmake_targets)
    costs = {compiled.output: estimate_cost(compiled, job.arch.targets) for compiled in compiles}
    share = shard.share_of(costs)
    for output in share:
        # ninja would pass over an object that an earlier command left here, and the cache would never see it.
        file = any_length(folder.path / output)
        if file.exists() and file.stat().st_mtime < job.goal.started:
            remove(file)
    manifest = f"include build.ninja\n{phony_statement(SHARD_TARGET, share)}"
    write_if_changed(folder.path / SHARD_MANIFEST, manifest.encode(errors="surrogateescape"))
    return ShardShare(str(shard), objects=len(share), all_objects=len(compiles))
