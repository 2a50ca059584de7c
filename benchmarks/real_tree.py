"""What a compiler cache and a shared compile save on real PyTorch.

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


@dataclass(frozen=True)
class Build:
    seconds: float
    cpu_seconds: float
    job: dict[str, Any]


def cpu_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(workspace: Path, work: Path, *flags: str | Path) -> Build:
    command = [*ROCKWHEEL, "build", "--arch", "gfx1201", "--env", "USE_PRECOMPILED_HEADERS=OFF", "--json"]
    started, cpu = time.perf_counter(), cpu_so_far()
    done = subprocess.run([*command, "--work-dir", work, *flags], cwd=workspace, stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(done.stdout.decode())
    return Build(time.perf_counter() - started, cpu_so_far() - cpu, json.loads(done.stdout)["jobs"][0])


def objects(workspace: Path, work: Path) -> list[str]:
    build(workspace, work, "--until", "configure")
    (folder,) = work.glob("torch-*/build")
    inputs = subprocess.check_output(["ninja", "-t", "inputs", "all"], cwd=folder, text=True)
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
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["CCACHE_DIR"] = str(folder / "ccache")
        every = objects(args.workspace, folder / "list")
        chosen = every[:: args.every]
        print(f"{machine()}; {len(chosen)} of {len(every)} objects", flush=True)
        targets = [f"--cmake-target={name}" for name in chosen]
        checkout = shutil.copytree(args.workspace / "pytorch", folder / "checkout", symlinks=True)

        show("Cold cache", cold := build(args.workspace, folder / "a", "--use-ccache", *targets))
        second = build(args.workspace, folder / "a", "--use-ccache", "--python", "3.13", *targets)
        show("A further Python", second)
        elsewhere = ["--pytorch-dir", checkout, "--use-ccache"]
        show("Warm cache", warm := build(args.workspace, folder / "b/deeper", *elsewhere, *targets))

    print(f"A further Python takes {second.cpu_seconds / cold.cpu_seconds:.1%} of the first one's CPU time.")
    # Other load on the machine can stretch the cold build, but nothing can shorten it below this.
    least = cold.cpu_seconds / (os.cpu_count() or 1)
    print(f"With a warm cache the build is at least {least / warm.seconds:.1f} times as fast.")


if __name__ == "__main__":
    main()
