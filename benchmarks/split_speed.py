"""`rockwheel split` against unpacking and repacking with zipfile, on a torch wheel with 1 GB of GPU code.

    python benchmarks/split_speed.py TORCH.whl HIP.whl [--form plain|compressed]

TORCH is a Windows torch wheel. HIP is any wheel with real GPU code, whose bundles are repeated to fill
a torch_hip.dll. Each bundle is packed by itself, so repeating them helps no compressor. Needs 5 GB of disk.
"""

import argparse
import io
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

from measure import ROCKWHEEL, machine, measure

from rockwheel.formats.gpu.bundles import read_bundles
from rockwheel.formats.pe.image import Image
from rockwheel.formats.wheels.packing import Member
from rockwheel.release.repack import SourceWheel

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.binaries import compressed
from support.split_sets import link_bundles, plain_bundle

REPACK = """
import pathlib, sys, zipfile
wheel, folder = map(pathlib.Path, sys.argv[1:])
zipfile.ZipFile(wheel).extractall(folder / "files")
with zipfile.ZipFile(folder / wheel.name, "w", zipfile.ZIP_DEFLATED) as archive:
    for file in sorted((folder / "files").rglob("*")):
        archive.write(file, file.relative_to(folder / "files"))
"""


def real_bundles(wheel: Path) -> list[bytes]:
    with zipfile.ZipFile(wheel) as archive:
        images = [
            Image(io.BytesIO(archive.read(it))) for it in archive.namelist() if it.endswith((".dll", ".pyd"))
        ]
    return [
        plain_bundle({it.target: it.content.read(0, it.content.size) for it in bundle.objects})
        for image in images
        for section in image.sections
        if section.name == ".hip_fat"
        for bundle in read_bundles(section.stored)
    ]


def make_fat_wheel(torch: Path, hip: Path, size: int, form: str, folder: Path) -> Path:
    plain, bundles = real_bundles(hip), []
    stored = plain if form == "plain" else [compressed(each, 3, "zstd") for each in plain]
    for code, bundle in cycle(zip(plain, stored, strict=True)):
        bundles.append(bundle)
        if (size := size - len(code)) <= 0:
            break
    source = SourceWheel(torch)
    members = [*source.members(folder).values(), Member.of("torch/lib/torch_hip.dll", link_bundles(bundles))]
    source.write(folder / torch.name, members, source.dist_info)
    return folder / torch.name


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("torch", type=Path)
    parser.add_argument("hip", type=Path)
    parser.add_argument("--form", choices=("plain", "compressed"), action="append", help="of the bundles")
    arguments = parser.parse_args()
    print(machine())
    for form in arguments.form or ("plain", "compressed"):
        for size in (10**8, 10**9):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
                    wheel = pool.submit(
                        make_fat_wheel, arguments.torch, arguments.hip, size, form, folder
                    ).result()
                ours = measure([*ROCKWHEEL, "split", wheel, "--output-dir", folder / "out"])
                line = f"{form:10} {size // 10**6:5} MB of code: split {ours.seconds:.1f} s, {ours.megabytes:.0f} MB"
                if size == 10**9:
                    baseline = measure([sys.executable, "-c", REPACK, wheel, folder / "zipfile"])
                    line += f"; zipfile {baseline.seconds:.1f} s; ratio {ours.seconds / baseline.seconds:.2f}"
                print(line, flush=True)


if __name__ == "__main__":
    main()
