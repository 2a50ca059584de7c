"""Measures how the cost of `rockwheel verify` grows: with broken DLLs, with huge metadata, and with size.

usage: python benchmarks/verify_scaling.py [WHEEL]      (multiplying the wheel takes minutes, and 10 GB of disk)
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from measure import ROCKWHEEL, machine, measure, median

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.binaries import dll
from support.wheels import make_wheel

MEMORY_CAP = 1500 << 20
INFO = "demo-1.0.dist-info"


def seconds_to_refuse(wheel: Path, code: int) -> float:
    """Return how long `verify` takes to exit with this code, with its address space capped."""
    started = time.perf_counter()
    done = subprocess.run(
        [*ROCKWHEEL, "verify", wheel],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
    )
    if done.returncode != code or b"Traceback" in done.stderr:
        raise SystemExit(f"exit code {done.returncode}: {done.stderr[-2000:].decode()}")
    return time.perf_counter() - started


def small_files(folder: Path) -> None:
    """Time small wheels that have very many faults, or metadata that unpacks to a great size."""
    for count in (100, 1000, 10_000):
        files = {f"demo/part{n}.dll": dll({f"absent{n}.dll": ["f"]}) for n in range(count)}
        print(
            f"  {count:6,} DLLs that each lack an import: {seconds_to_refuse(make_wheel(folder, files), 1):5.2f} s"
        )
    for path, line, size in (
        (f"{INFO}/RECORD", b"a,,\n", 30),
        (f"{INFO}/METADATA", b"Requires-Dist: a\n", 30),
        ("demo/_rocm_init.py", b"a=1\n", 8),
    ):
        wheel = make_wheel(folder, {}, after_record={path: line * ((size << 20) // len(line))})
        print(f"  {size} MB of {Path(path).name}: refused in {seconds_to_refuse(wheel, 2):.2f} s")


def multiply(wheel: Path, times: int, above: int, folder: Path) -> Path:
    """Return a copy of the wheel in which each file of more than `above` bytes occurs `times` times."""
    from rockwheel.formats.wheels import packing

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "files")
        names = [name for name in archive.namelist() if not name.endswith(("/", ".dist-info/RECORD"))]
    threads = os.cpu_count() or 1
    members = packing.measure({name: folder / "files" / name for name in names}, threads)
    dist_info = next(name.partition("/")[0] for name in names if name.endswith(".dist-info/WHEEL"))
    copied = [member for member in members if member.size > above and not member.name.startswith(dist_info)]
    members += [replace(member, name=f"copy{n}_{member.name}") for n in range(1, times) for member in copied]
    packing.write_wheel(folder / wheel.name, members, dist_info, epoch=0, threads=threads)
    print(
        f"  {len(members):7,} files, {sum(member.size for member in members) / 1e6:5.0f} MB:",
        end="",
        flush=True,
    )
    return folder / wheel.name


def scaling(wheel: Path) -> None:
    """Time the wheel as it is, with ten times the bytes in large files as ROCm has them, and with ten of every file."""
    costs = []
    for times, above in ((1, 0), (14, 1 << 20), (10, -1)):
        # Another process makes the wheel, since a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
            made = maker.submit(multiply, wheel, times, above, Path(folder)).result()
            cost = median([measure([*ROCKWHEEL, "verify", made]) for _ in range(3)])
        costs.append(cost)
        time, memory = cost.seconds / costs[0].seconds, cost.megabytes / costs[0].megabytes
        print(f"{cost.seconds:6.2f} s ({time:.1f} x) {cost.megabytes:5.0f} MB ({memory:.1f} x)", flush=True)


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        small_files(Path(scratch))
    for word in sys.argv[1:]:
        scaling(Path(word))
