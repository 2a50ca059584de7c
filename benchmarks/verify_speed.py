"""`rockwheel verify` against delvewheel and plain inflating, and on a wheel ten times as large.

usage: python benchmarks/verify_speed.py WHEEL...      (the last wheel is the one that is multiplied)
"""

import os
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from measure import ROCKWHEEL, machine, measure, median

ROUNDS = 5


def side_by_side(wheel: Path) -> None:
    commands = {
        "verify": [*ROCKWHEEL, "verify", wheel],
        "zipfile -t": [sys.executable, "-m", "zipfile", "-t", wheel],
        "delvewheel": [
            sys.executable,
            "-m",
            "delvewheel",
            "show",
            "--ignore-existing",
            "--analyze-existing",
            wheel,
        ],
    }
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    costs = {name: median([each[name] for each in rounds]) for name in commands}
    print(wheel.name)
    for name, cost in costs.items():
        ratio = costs["verify"].seconds / cost.seconds
        print(f"  {name:12}{cost.seconds:6.2f} s {cost.megabytes:6.0f} MB   verify takes {ratio:.2f} of that")


def multiply(wheel: Path, times: int, above: int, folder: Path) -> Path:
    """Repack with each file of more than `above` bytes there `times` times."""
    from rockwheel.formats import packing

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
        # BuiltWheel in another process: a child's peak memory starts from its parent's.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as maker:
            made = maker.submit(multiply, wheel, times, above, Path(folder)).result()
            costs.append(cost := median([measure([*ROCKWHEEL, "verify", made]) for _ in range(3)]))
        time, memory = cost.seconds / costs[0].seconds, cost.megabytes / costs[0].megabytes
        print(f"{cost.seconds:6.2f} s ({time:.1f} x) {cost.megabytes:5.0f} MB ({memory:.1f} x)", flush=True)


if __name__ == "__main__":
    wheels = [Path(word) for word in sys.argv[1:]] or sys.exit(__doc__)
    print(f"{machine()}; medians of {ROUNDS} alternating rounds")
    for path in wheels:
        side_by_side(path)
    scaling(wheels[-1])
