"""Runs ninja, and says where its time went."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rockwheel.build.backend.session import RunningBackend
from rockwheel.build.work_folder.cmake_folder import generated_late
from rockwheel.formats.cmake.ninja import read_log
from rockwheel.system.host import Host
from rockwheel.toolchain.compiler_cache import CompilerCache

_SLOWEST = 10
_OBJECT = re.compile(r"CMakeFiles/([^/]+)\.dir/(?:__/|\./)*(.+)\.o(?:bj)?$")
_BINARY = re.compile(r"([^/.]+)[^/]*\.(?:dll|pyd|exe|lib)$")


def compile_targets(backend: RunningBackend, cmake_dir: Path, targets: Sequence[str], *, stop: bool) -> None:
    """With no targets, all that the backend builds. With `stop`, the backend gets no further."""
    started = time.time_ns()
    if stop:
        backend.build(targets)
    else:
        backend.run_until("compiled")
    if backend.reached in ("configured", "compiled") and generated_late(cmake_dir, started):
        backend.build(targets)


class Meter:
    """Made before CMake runs. It tells this build's share of ninja's log and of the cache's counters."""

    def __init__(self, cmake_dir: Path, cache: CompilerCache | None, host: Host) -> None:
        self._folder, self._cache, self._host = cmake_dir, cache, host
        self._log = set(read_log(cmake_dir))
        self._counts = cache.counts(host) if cache else Counter[str]()

    def facts(self) -> dict[str, Any]:
        ran = [entry for entry in read_log(self._folder) if entry not in self._log]
        # A command has a line for each of its outputs.
        commands = {(entry.start, entry.command): entry for entry in reversed(ran)}.values()
        return {
            "compiler_cache": self._cache.since(self._host, self._counts) if self._cache else None,
            "timings": timings({entry.output: (entry.end - entry.start) / 1000 for entry in commands}),
        }


def timings(seconds: Mapping[str, float]) -> dict[str, Any]:
    """From the time that each output took. Commands run side by side, so the sum exceeds the step's time."""
    compiles = []
    targets: defaultdict[str, float] = defaultdict(float)
    for output, took in sorted(seconds.items(), key=lambda item: -item[1]):
        if compiled := _OBJECT.search(output):
            compiles.append({"file": compiled[2], "target": compiled[1], "seconds": took})
        named = compiled or _BINARY.search(output)
        targets[named[1] if named else "other"] += took
    total = sum(seconds.values())
    return {
        "seconds": round(total, 3),
        "compiles": len(compiles),
        "slowest": compiles[:_SLOWEST],
        "targets": [
            {"name": name, "seconds": round(took, 3), "share": round(took / total, 3)}
            for name, took in sorted(targets.items(), key=lambda item: -item[1])
            if took
        ],
    }
