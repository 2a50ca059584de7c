"""Compiles one shard's share of a job's objects, so that the compiler cache holds them for the final build."""

import re
from collections.abc import Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.build.facts import ShardShare
from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder.ninja_folder import Compile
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


def estimate_cost(compiled: Compile, targets: Sequence[str]) -> float:
    """Guess the seconds that a compile takes, from nothing that differs between two machines.

    So it uses neither ninja's log, nor a size in bytes, which depends on line endings, nor the text of a
    generated source, which only some machines have yet.
    """
    costs = data.load("compile_costs")
    source = Path(compiled.source)
    if compiled.is_kernel:
        weights = costs["kernel"]
    elif source.suffix == ".c":
        weights = costs["c"]
    else:
        weights = costs["c++"]

    seconds = weights["base"]
    if compiled.has_generated_source:
        seconds += weights["generated"]
    elif any_length(source).is_file():
        text = any_length(source).read_bytes()
        seconds += weights["line"] * text.count(b"\n")
        seconds += weights["instantiation"] * len(re.findall(costs["instantiation"].encode(), text))
    if compiled.is_kernel:
        seconds *= len(compiled.targets or targets) + costs["host-pass"]
    return float(seconds)
