"""Finds the kernels that a release build would compile without optimisation."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder.flag_paths import command_words
from rockwheel.core.findings import Finding

_LEVEL = re.compile(r"-O(?:\d*|[gszdx]|fast)|/O[12dx]")
_OFF = ("-O0", "-Od", "/Od")


def check_kernel_optimisation(run: JobRun) -> Iterator[Finding]:
    """Yield an error for each kernel file without an -O flag, and a warning for each that asks for -O0."""
    folder = run.ninja_folder
    if folder.cache_entry("CMAKE_BUILD_TYPE").lower() == "debug":
        return
    for compiled in folder.compiles(run.job.goal.cmake_targets):
        if not compiled.is_kernel:
            continue
        words = command_words(compiled.command, folder.path)
        level = device_optimisation(words)
        source = _users_name(run, Path(compiled.source))
        if level in _OFF:
            yield Finding(
                "unoptimised-kernels",
                "warning",
                source,
                source,
                f"The kernels of {source} are compiled with {level}, which can make them a hundred times slower.",
                f"Replace {level} with -O3 before anyone relies on this wheel's speed.",
                cause="optimisation is turned off",
            )
        elif level is None and _calls_clang_itself(words):
            yield Finding(
                "unoptimised-kernels",
                "error",
                source,
                source,
                f"This is a release build, but the kernels of {source} would be compiled with no -O flag. "
                "clang then does not optimise them, which can make them a hundred times slower.",
                "Add -O3 to CMAKE_HIP_FLAGS in the project, or pass --env HIPFLAGS=-O3. With -O0 this is only "
                "a warning.",
                cause="no optimisation flag",
            )


def device_optimisation(words: Sequence[str]) -> str | None:
    """Return the last optimisation flag that reaches a command's device passes, or None if there is none."""
    level = None
    for previous, word in pairwise(words):
        # A linker's -O2 and one for the host pass alone say nothing about the kernels.
        if _LEVEL.fullmatch(word) and previous not in ("-Xarch_host", "-Xlinker", "-Xoffload-linker"):
            level = word
    return level


def _calls_clang_itself(words: Sequence[str]) -> bool:
    """Return False for hipcc, which adds -O3 by itself, and for a script whose flags cannot be seen."""
    programs = [Path(word.replace("\\", "/")).stem.lower() for word in words]
    return "hipcc" not in programs and any("clang" in program for program in programs)


def _users_name(run: JobRun, source: Path) -> str:
    """Return a source's path in the checkout, or its bare name if it lies outside the copy."""
    copy = run.job.layout.source
    if not source.is_relative_to(copy):
        return source.name
    return run.user_paths.checkout_name(source.relative_to(copy).as_posix())
