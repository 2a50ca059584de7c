"""Runs ninja, and measures where its time went."""

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rockwheel.build.backend.session import FINISHED, RunningBackend
from rockwheel.build.facts import CompileTime, TargetTime, Timings
from rockwheel.build.job_run import JobRun
from rockwheel.build.shard_build import SHARD_NINJA_ARGUMENTS, SHARD_TARGET, prepare_share
from rockwheel.build.steps.stage import stage_files
from rockwheel.build.work_folder.hidden_inputs import rewrote_a_header
from rockwheel.formats.cmake.ninja import read_log

_SLOWEST_SHOWN = 10
_OBJECT = re.compile(r"CMakeFiles/(?P<target>[^/]+)\.dir/(?:__/|\./)*(?P<source>.+)\.o(?:bj)?$")
_BINARY = re.compile(r"(?P<target>[^/.]+)[^/]*\.(?:dll|pyd|exe|lib)$")


class Meter:
    """Measures one build's share of ninja's log and of the compiler cache's counters.

    Create it before the backend starts, since a backend that does not pause may compile at once.
    """

    def __init__(self, run: JobRun) -> None:
        self._run = run
        self._earlier_entries = set(read_log(run.job.layout.cmake))
        cache = run.job.compiler_cache
        self._earlier_counts = cache.counts(run.host) if cache else None

    def record_facts(self) -> None:
        """Put the timings and the cache's hit rate into the job's facts."""
        job, facts = self._run.job, self._run.outcome.facts
        seconds_by_output = {}
        commands = set()
        for entry in read_log(job.layout.cmake):
            command = (entry.start, entry.command_hash)  # The log has a line for each output of a command.
            if entry not in self._earlier_entries and command not in commands:
                commands.add(command)
                seconds_by_output[entry.output] = (entry.end - entry.start) / 1000
        facts.timings = summarise_timings(seconds_by_output)
        if job.compiler_cache and self._earlier_counts:
            facts.compiler_cache = job.compiler_cache.use_since(self._run.host, self._earlier_counts)


def run_compile(run: JobRun, backend: RunningBackend, meter: Meter) -> None:
    """Compile the job's CMake targets, and stage the files that the compile itself provides."""
    job = run.job
    for finding in job.project.patched.findings:
        if finding.subject != "lint":  # That finding only counts the warnings.
            run.host.progress.warn(f"{finding.file}: {finding.message}")

    if backend.starts_ninja_itself:
        backend.run_until("compiled")
    elif backend.reached != FINISHED:  # A backend without CMake or ninja never pauses, and is done by now.
        _build_with_cmake(run, backend)
    meter.record_facts()
    if not job.goal.until:
        run.staged = stage_files(job.payload.files, job.layout.source)


def _build_with_cmake(run: JobRun, backend: RunningBackend) -> None:
    """Have the paused backend build everything, the chosen CMake targets, or a shard's share of them."""
    job = run.job
    started = time.time_ns()  # A shard runs the code generators already while it prepares its share.
    targets = job.goal.cmake_targets
    ninja_arguments: Sequence[str] = ()
    if job.goal.shard:
        run.outcome.facts.shard = prepare_share(run, backend, job.goal.shard)
        targets, ninja_arguments = (SHARD_TARGET,), SHARD_NINJA_ARGUMENTS

    if job.goal.until:
        backend.build(targets, ninja_arguments)
    else:
        backend.run_until("compiled")
    # A compile reports a header by its relative path, and a generator by its absolute one. ninja takes those
    # for two files, so it sees only on its next run that the header's users are out of date.
    is_paused = backend.reached in ("configured", "compiled")
    if is_paused and rewrote_a_header(run.state.cmake, job.layout.source, started):
        backend.build(targets, ninja_arguments)


def summarise_timings(seconds_by_output: Mapping[str, float]) -> Timings:
    """Return the slowest compiles and each CMake target's share, from the time that each output took."""
    compiles = []
    seconds_by_target: defaultdict[str, float] = defaultdict(float)
    for output, seconds in seconds_by_output.items():
        compiled = _OBJECT.search(output)
        if compiled:
            compiles.append(CompileTime(compiled["source"], compiled["target"], seconds))
        match = compiled or _BINARY.search(output)
        seconds_by_target[match["target"] if match else "other"] += seconds

    total = sum(seconds_by_output.values())
    targets = [
        TargetTime(name, round(seconds, 3), round(seconds / total, 3))
        for name, seconds in seconds_by_target.items()
        if seconds
    ]
    compiles.sort(key=lambda compile_time: compile_time.seconds, reverse=True)
    targets.sort(key=lambda target: target.seconds, reverse=True)
    return Timings(round(total, 3), len(compiles), compiles[:_SLOWEST_SHOWN], targets)
