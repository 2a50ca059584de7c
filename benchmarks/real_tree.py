"""Measures what a compiler cache and a compile shared between Pythons save on real PyTorch.

Usage: python benchmarks/real_tree.py WORKSPACE [--every N]

WORKSPACE comes from `python -m real_build`. Precompiled headers are off, as in AMD's build, so the whole tree takes
many hours; --every N builds each Nth object. The sync, hipify, configure and code generators always run whole.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import ROCKWHEEL, machine

SETTINGS = ("--env", "USE_PRECOMPILED_HEADERS=OFF")
OPTIMISED_KERNELS = ("--env", "CCC_OVERRIDE_OPTIONS=#s/^-O0$/-O3/")
"""These flags make clang read -O3 where the real build gives its kernels -O0."""
OPTIMISED_AS_RELEASED = ("--env", "CCC_OVERRIDE_OPTIONS=#s/^-O0$/-O3/ s/^.Od$/-O2/")
"""These flags also make it read -O2 for the host code's /Od, as in a build for users."""


@dataclass(frozen=True)
class Build:
    """Holds the times of one build, and its job's part of the JSON report."""

    seconds: float
    cpu_seconds: float
    job: dict[str, Any]


def children_cpu_seconds() -> float:
    """Return the CPU time of all the child processes that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(workspace: Path, work: Path, *flags: str | Path, targets: str = "gfx1201") -> Build:
    """Run and time `rockwheel build` in the workspace, with `work` as its work folder."""
    command = [*ROCKWHEEL, "build", "--arch", targets, *SETTINGS, "--json"]
    started, cpu_before = time.perf_counter(), children_cpu_seconds()
    result = subprocess.run([*command, "--work-dir", work, *flags], cwd=workspace, stdout=subprocess.PIPE)
    if result.returncode:
        raise SystemExit(result.stdout.decode())
    job = json.loads(result.stdout)["jobs"][0]
    return Build(time.perf_counter() - started, children_cpu_seconds() - cpu_before, job)


def list_objects(work: Path) -> list[str]:
    """Return ninja's name for each object file of the tree that is configured in `work`."""
    (cmake_folder,) = work.glob("torch-*/build")
    inputs = subprocess.check_output(["ninja", "-t", "inputs", "all"], cwd=cmake_folder, text=True)
    return sorted(path for path in inputs.split() if path.endswith(".obj"))


def show(name: str, run: Build) -> None:
    timings = run.job["timings"]
    print(
        f"{name}: {run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU, {timings['compiles']} compiles, "
        f"{timings['seconds']:.0f} s in ninja's log, cache {run.job['compiler_cache']}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    workspace = arguments.workspace
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["CCACHE_DIR"] = str(folder / "ccache")
        build(workspace, folder / "list", "--until", "configure")
        all_objects = list_objects(folder / "list")
        objects = all_objects[:: arguments.every]
        print(f"{machine()}; {len(objects)} of {len(all_objects)} objects", flush=True)
        flags = ["--use-ccache", *(f"--cmake-target={name}" for name in objects)]
        second_checkout = shutil.copytree(workspace / "pytorch", folder / "checkout", symlinks=True)

        cold = build(workspace, folder / "a", *flags)
        show("Cold cache", cold)
        further_python = build(workspace, folder / "a", "--python", "3.13", *flags)
        show("A further Python", further_python)
        warm = build(workspace, folder / "b/deeper", "--pytorch-dir", second_checkout, *flags)
        show("Warm cache", warm)

    share = further_python.cpu_seconds / cold.cpu_seconds
    print(f"A further Python takes {share:.1%} of the first one's CPU time.")
    # Other load on the machine can stretch the cold build, but nothing can shorten it below this.
    shortest_cold_seconds = cold.cpu_seconds / (os.cpu_count() or 1)
    print(
        f"With a warm cache the build is at least {shortest_cold_seconds / warm.seconds:.1f} times as fast."
    )


if __name__ == "__main__":
    main()
