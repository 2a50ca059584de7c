"""Times `rockwheel verify` on a wheel with 1 GB of GPU code, against `zipfile -t` plus decompressing its bundles.

    python benchmarks/verify_gpu_code.py HIP.whl [--beside TORCH.whl] [--form plain|compressed] [--keep DIR]

HIP is a wheel with real GPU code. Its bundles are repeated to fill a DLL, which registers their kernels as HIP
does. Each bundle is packed by itself, so repeating them helps no compressor. With --beside, that DLL joins the
files of a Windows torch wheel. With --keep, the wheels are made once, and serve later runs.
"""

import argparse
import io
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from measure import ROCKWHEEL, Cost, machine, measure, median

from rockwheel.formats.gpu.hip_sections import fat_bundles
from rockwheel.formats.gpu.kpack_binary import read_wrappers
from rockwheel.formats.gpu.registrations import read_registered_kernels
from rockwheel.formats.pe.image import Image
from rockwheel.formats.wheels.packing import Member
from rockwheel.release.repack import SourceWheel

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.binaries import compressed, dll
from support.kernels import HIP_IMPORTS, registering_dll
from support.split_sets import plain_bundle
from support.wheels import make_wheel

CODE_BYTES = 10**9
# The baseline pays for nothing but zstd: it reads bundles that were set aside, and its start-up is not timed.
DECOMPRESS = """
import pathlib, sys, time, zstandard
folder = pathlib.Path(sys.argv[1])
frames = [(file.read_bytes()[32:], int(file.suffix[1:])) for file in folder.glob("bundle*")]
decoder = zstandard.ZstdDecompressor()
started, cpu_started = time.perf_counter(), time.process_time()
for turn in range(max(count for _, count in frames)):
    for frame, count in frames:
        if turn < count:
            decoder.decompress(frame)
(folder / "seconds").write_text(f"{time.perf_counter() - started} {time.process_time() - cpu_started}")
"""


class Source(NamedTuple):
    """Holds one source file's registered kernels, its number of targets, and its bundle in the plain form."""

    kernels: tuple[str, ...]
    targets: int
    bundle: bytes


def real_sources(wheel: Path) -> list[Source]:
    """Return every source file with kernels in the wheel's binaries."""
    sources = []
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name.endswith((".dll", ".pyd"))):
            image = Image(io.BytesIO(archive.read(name)))
            wrappers, bundles = list(read_wrappers(image)), fat_bundles(image)
            for wrapper, kernels in zip(wrappers, read_registered_kernels(image, wrappers), strict=True):
                codes = bundles[wrapper.points_at].objects
                objects = {code.target: code.content.read(0, code.content.size) for code in codes}
                if kernels and objects:
                    sources.append(Source(kernels, len(objects), plain_bundle(objects)))
    return sources


def prepare(hip: Path, beside: Path | None, form: str, folder: Path) -> None:
    """Write the wheel into the folder, with each compressed bundle and a description of the code."""
    sources = real_sources(hip)
    is_plain = form == "plain"
    stored = [source.bundle if is_plain else compressed(source.bundle, 3, "zstd") for source in sources]
    chosen, code_bytes = [], 0
    for number in cycle(range(len(sources))):
        chosen.append(number)
        code_bytes += len(sources[number].bundle)
        if code_bytes >= CODE_BYTES:
            break
    folder.mkdir(parents=True, exist_ok=True)
    for number in () if is_plain else set(chosen):
        (folder / f"bundle{number}.{chosen.count(number)}").write_bytes(stored[number])

    base = SourceWheel(beside or make_wheel(folder / "empty", {}))
    binary = registering_dll(*((sources[number].kernels, stored[number]) for number in chosen))
    added = {"torch/lib/torch_hip.dll": binary, "torch/lib/amdhip64_7.dll": dll(exports=HIP_IMPORTS)}
    with tempfile.TemporaryDirectory() as scratch:
        members = [*base.members(Path(scratch)).values(), *map(Member.of, added, added.values())]
        base.write(folder / base.path.name, members, base.dist_info)

    names = [name for number in chosen for name in sources[number].kernels]
    compiled = sum(len(sources[number].kernels) * sources[number].targets for number in chosen)
    (folder / "description").write_text(
        f"{code_bytes / 1e6:,.0f} MB of code in {len(chosen):,} {form} bundles, in a DLL of {len(binary) / 1e6:,.0f} MB; "
        f"{len(names):,} kernels ({compiled:,} with their targets), names of {len(''.join(names)) // len(names)} bytes"
    )


def decompressing(folder: Path) -> Cost:
    """Return the cost of decompressing the wheel's bundles, which is nothing if they are plain."""
    if not any(folder.glob("bundle*")):
        return Cost(0, 0, 0)
    megabytes = measure([sys.executable, "-c", DECOMPRESS, folder]).megabytes
    seconds, cpu_seconds = map(float, (folder / "seconds").read_text().split())
    return Cost(seconds, megabytes, cpu_seconds)


def side_by_side(folder: Path, rounds: int) -> None:
    """Run the three in alternating rounds, and print their median costs."""
    (wheel,) = folder.glob("*.whl")
    runs = [
        (
            measure([*ROCKWHEEL, "verify", wheel, "--require", "kernels"]),
            measure([sys.executable, "-m", "zipfile", "-t", wheel]),
            decompressing(folder),
        )
        for _ in range(rounds)
    ]
    verify, inflate, decompress = map(median, zip(*runs, strict=True))
    print((folder / "description").read_text())
    for name, cost in (("verify", verify), ("zipfile -t", inflate), ("decompress", decompress)):
        print(f"  {name:12}{cost.seconds:6.2f} s {cost.cpu_seconds:6.2f} s of CPU {cost.megabytes:6.0f} MB")
    ratio = verify.seconds / (inflate.seconds + decompress.seconds)
    cpu_ratio = verify.cpu_seconds / (inflate.cpu_seconds + decompress.cpu_seconds)
    print(f"  verify takes {ratio:.2f} of their time, and {cpu_ratio:.2f} of their CPU time", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("hip", type=Path)
    parser.add_argument("--beside", type=Path, help="the wheel whose files the DLL joins")
    parser.add_argument(
        "--form", choices=("plain", "compressed"), action="append", help="how bundles are stored"
    )
    parser.add_argument("--keep", type=Path, help="the folder in which to keep the wheels")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{machine()}; medians of {arguments.rounds} alternating rounds")
    with tempfile.TemporaryDirectory() as scratch:
        for form in arguments.form or ("compressed", "plain"):
            inputs = [wheel.stem for wheel in (arguments.hip, arguments.beside) if wheel]
            folder = (arguments.keep or Path(scratch)) / "+".join([*inputs, form])
            if not (folder / "description").exists():
                # A child's peak memory includes ours, so ours stays small.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(prepare, arguments.hip, arguments.beside, form, folder).result()
            side_by_side(folder, arguments.rounds)


if __name__ == "__main__":
    main()
