"""Measures how much sooner real PyTorch is compiled by several runners, which here run one after another.

Usage: python benchmarks/shard_speed.py WORKSPACE [--every N] [--shards N] [--arch TARGETS]

WORKSPACE comes from `python -m real_build`. Kernels are compiled at -O3 and host code at -O2, as for a release.
--every N builds each Nth object. Times are CPU times. What every runner does whole, from the sync to the code
generators, is measured once.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from measure import machine
from real_tree import OPTIMISED_AS_RELEASED, Build, build, list_objects


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--arch", default="gfx1201")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        work = folder / "work"

        def run(store: str, targets: list[str], *flags: str) -> Build:
            os.environ["CCACHE_DIR"] = str(folder / store)
            words = [*OPTIMISED_AS_RELEASED, "--use-ccache", *(f"--cmake-target={name}" for name in targets)]
            return build(arguments.workspace, work, *words, *flags, targets=arguments.arch)

        generators = [
            f"cmake_object_order_depends_target_{name}" for name in ("torch_python", "torch_hip_kernels")
        ]
        set_up = run("generators", generators).cpu_seconds
        # Each later run repeats this much, which a runner's set-up has covered already.
        idle = run("generators", generators).cpu_seconds
        (cmake_folder,) = work.glob("torch-*/build")
        all_objects = list_objects(work)
        objects = [name for name in all_objects[:: arguments.every] if not (cmake_folder / name).exists()]
        print(f"{machine()}; {len(objects)} of {len(all_objects)} objects; set-up {set_up:.0f} s", flush=True)

        shard_seconds = []
        for number in range(1, arguments.shards + 1):
            shard = run(f"store-{number}", objects, f"--shard={number}/{arguments.shards}")
            shard_seconds.append(shard.cpu_seconds - idle)
            print(f"Shard {number}: {shard_seconds[-1]:.0f} s, {shard.job['compiler_cache']}", flush=True)
            shutil.copytree(folder / f"store-{number}", folder / "merged", dirs_exist_ok=True)
        for name in objects:
            (cmake_folder / name).unlink()
        final = run("merged", objects)
        final_seconds = final.cpu_seconds - idle
        print(f"The final build: {final_seconds:.0f} s, {final.job['compiler_cache']}")

    # Every object was compiled once, by the command that one machine would run, so their sum is its time.
    one_machine, spread = sum(shard_seconds), max(shard_seconds) + final_seconds
    scale = len(all_objects) / len(objects)
    print(
        f"The compiles take {one_machine:.0f} s on one machine, and {spread / one_machine:.1%} of that in shards."
    )
    print(
        f"With the set-up: {(2 * set_up + spread) / (set_up + one_machine):.1%} for these objects,", end=" "
    )
    print(f"and {(2 * set_up + scale * spread) / (set_up + scale * one_machine):.1%} scaled to all.")


if __name__ == "__main__":
    main()
