"""Compiles one shard's share of a job's objects, so that the compiler cache holds them for the final build."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from rockwheel.build.backend.session import RunningBackend
from rockwheel.build.compile_costs import estimate_cost, unwrapped_source
from rockwheel.build.facts import ShardShare
from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder.ninja_folder import Compile
from rockwheel.core.shards import Shard
from rockwheel.formats.cmake.ninja import phony_statement
from rockwheel.system.files import any_length, remove, write_if_changed

SHARD_TARGET = "rockwheel-shard"
_MANIFEST = "shard.ninja"
"""This file in the CMake folder adds `SHARD_TARGET` to build.ninja. The objects would not fit on a command line."""
SHARD_NINJA_ARGUMENTS = ("-f", _MANIFEST)


def prepare_share(run: JobRun, backend: RunningBackend, shard: Shard) -> ShardShare:
    """Generate the sources, choose the shard's objects, and write the manifest that builds them."""
    job, folder = run.job, run.ninja_folder
    outputs_by_path = folder.outputs_by_path()
    compiles = [_unwrap(compiled, outputs_by_path) for compiled in folder.compiles(job.goal.cmake_targets)]
    generated_sources = outputs_by_path.keys() & {compiled.source for compiled in compiles}
    _generate_sources(run, backend, [outputs_by_path[source] for source in generated_sources])

    costs = {compiled.output: estimate_cost(compiled, job.arch.targets) for compiled in compiles}
    share = shard.share_of(costs)
    for output in share:
        # ninja would pass over an object that an earlier command left here, and the cache would never see it.
        file = any_length(folder.path / output)
        if file.exists() and file.stat().st_mtime < job.goal.started:
            remove(file)
    _write_manifest(run, share)
    return ShardShare(str(shard), objects=len(share), all_objects=len(compiles))


def _unwrap(compiled: Compile, generated_files: Collection[str]) -> Compile:
    """Return the compile with the source that holds its code."""
    # Only some runners have a generated file yet, and all must come to the same answer.
    if compiled.source in generated_files:
        return compiled
    return replace(compiled, source=unwrapped_source(compiled.source))


def _generate_sources(run: JobRun, backend: RunningBackend, outputs: Collection[str]) -> None:
    """Have ninja write these generated sources, since the cost of a compile is estimated from its text."""
    if outputs:
        _write_manifest(run, sorted(outputs))
        backend.build([SHARD_TARGET], SHARD_NINJA_ARGUMENTS)


def _write_manifest(run: JobRun, outputs: Iterable[str]) -> None:
    """Make `SHARD_TARGET` stand for these outputs."""
    manifest = f"include build.ninja\n{phony_statement(SHARD_TARGET, outputs)}"
    write_if_changed(run.ninja_folder.path / _MANIFEST, manifest.encode(errors="surrogateescape"))
