"""How `rockwheel verify` grows: with broken DLLs, with small files that claim much, and with a wheel's size.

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


def refusal(wheel: Path, code: int) -> float:
    """The seconds until it exits with this code, with its address space capped."""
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
    for count in (100, 1000, 10_000):
        files = {f"demo/part{n}.dll": dll({f"absent{n}.dll": ["f"]}) for n in range(count)}
        print(f"  {count:6,} DLLs that each lack an import: {refusal(make_wheel(folder, files), 1):5.2f} s")
    for path, line, size in (
        (f"{INFO}/RECORD", b"a,,\n", 30),
        (f"{INFO}/METADATA", b"Requires-Dist: a\n", 30),
        ("demo/_rocm_init.py", b"a=1\n", 8),
    ):
        wheel = make_wheel(folder, {}, after_record={path: line * ((size << 20) // len(line))})
        print(f"  {size} MB of {Path(path).name}: refused in {refusal(wheel, 2):.2f} s")


def multiply(wheel: Path, times: int, above: int, folder: Path) -> Path:
    """Repack with each file of more than `above` bytes there `times` times."""
    from rockwheel.formats.wheels import packing

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "files")
        names = [name for name in archive.namelist() if not name.endswith(("/", ".dist-info/RECORD"))]
    threads = os.cpu_count() or 1
    members = packing.measure({name: folder / "files" / name for name in names}, threads)
    dist_info = next(name.partition("/")[0] for name in names if name.endswith(".dist-info/WHEEL"))
    copied = [each for each in members if each.size > above and not each.name.startswith(dist_info)]
    members += [replace(each, name=f"copy{n}_{each.name}") for n in range(1, times) for each in copied]
    packing.write_wheel(folder / wheel.name, members, dist_info, epoch=0, threads=threads)
    print(
        f"  {len(members):7,} files, {sum(each.size for each in members) / 1e6:5.0f} MB:", end="", flush=True
    )
    return folder / wheel.name


def scaling(wheel: Path) -> None:
    """As it is; ten times the bytes, in large files as ROCm wheels have them; ten times everything."""
    costs = []
    for times, above in ((1, 0), (14, 1 << 20), (10, -1)):
        # Made in another process: a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
            made = maker.submit(multiply, wheel, times, above, Path(folder)).result()
            costs.append(cost := median([measure([*ROCKWHEEL, "verify", made]) for _ in range(3)]))
        time, memory = cost.seconds / costs[0].seconds, cost.megabytes / costs[0].megabytes
        print(f"{cost.seconds:6.2f} s ({time:.1f} x) {cost.megabytes:5.0f} MB ({memory:.1f} x)", flush=True)


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        small_files(Path(scratch))
    for word in sys.argv[1:]:
        scaling(Path(word))
