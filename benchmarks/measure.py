"""Times whole commands for the benchmarks, and reads their peak memory."""

import compileall
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROCKWHEEL = (sys.executable, "-m", "rockwheel")

# pip compiles bytecode when it installs a package, but an editable install may have none.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)


@dataclass(frozen=True)
class Cost:
    """Holds a command's wall-clock time, the peak memory of its largest process, and its CPU time."""

    seconds: float
    megabytes: float
    cpu_seconds: float = 0


def measure(
    command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Cost:
    """Run a command and return its cost. If it fails, end the benchmark with its output."""
    os.sync()  # Otherwise this command would pay for the writes of the one before.
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read()[-3000:].decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def median(costs: Sequence[Cost]) -> Cost:
    """Return the median times of several runs, with the highest memory of any."""
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        max(cost.megabytes for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
    )


def machine() -> str:
    """Describe this machine, for the first line of a benchmark's results."""
    return f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
