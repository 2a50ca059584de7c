"""Times `rockwheel split` against unpacking and repacking with zipfile, on a wheel with 1 GB of GPU code.

    python benchmarks/split_speed.py TORCH.whl HIP.whl [--form plain|compressed]

TORCH is a Windows torch wheel. HIP is any wheel with real GPU code, whose bundles are repeated to fill
a torch_hip.dll. Each bundle is packed by itself, so repeating them helps no compressor. The run needs 5 GB of disk.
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
from rockwheel.formats.gpu.kpack_binary import FAT_SECTION, section_named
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
    """Return every offload bundle in the wheel's binaries, in its plain form."""
    with zipfile.ZipFile(wheel) as archive:
        binaries = [archive.read(name) for name in archive.namelist() if name.endswith((".dll", ".pyd"))]
    bundles = []
    for binary in binaries:
        section = section_named(Image(io.BytesIO(binary)), FAT_SECTION)
        for bundle in read_bundles(section.stored) if section else ():
            objects = {code.target: code.content.read(0, code.content.size) for code in bundle.objects}
            bundles.append(plain_bundle(objects))
    return bundles


def make_fat_wheel(torch: Path, hip: Path, code_bytes: int, form: str, folder: Path) -> Path:
    """Copy the torch wheel into the folder, with a torch_hip.dll whose bundles unpack to `code_bytes`."""
    plain_bundles = real_bundles(hip)
    stored_bundles = plain_bundles
    if form == "compressed":
        stored_bundles = [compressed(bundle, 3, "zstd") for bundle in plain_bundles]
    bundles = []
    for plain, stored in cycle(zip(plain_bundles, stored_bundles, strict=True)):
        bundles.append(stored)
        code_bytes -= len(plain)
        if code_bytes <= 0:
            break
    source = SourceWheel(torch)
    members = [*source.members(folder).values(), Member.of("torch/lib/torch_hip.dll", link_bundles(bundles))]
    source.write(folder / torch.name, members, source.dist_info)
    return folder / torch.name


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("torch", type=Path)
    parser.add_argument("hip", type=Path)
    parser.add_argument(
        "--form", choices=("plain", "compressed"), action="append", help="how the bundles are stored"
    )
    arguments = parser.parse_args()
    print(machine())
    for form in arguments.form or ("plain", "compressed"):
        for size in (10**8, 10**9):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                # This keeps our own memory small, which a child's peak includes.
                with ProcessPoolExecutor(1) as pool:
                    wheel = pool.submit(
                        make_fat_wheel, arguments.torch, arguments.hip, size, form, folder
                    ).result()
                split = measure([*ROCKWHEEL, "split", wheel, "--output-dir", folder / "out"])
                line = f"{form:10} {size // 10**6:5} MB of code: split {split.seconds:.1f} s, {split.megabytes:.0f} MB"
                if size == 10**9:
                    baseline = measure([sys.executable, "-c", REPACK, wheel, folder / "zipfile"])
                    line += (
                        f"; zipfile {baseline.seconds:.1f} s; ratio {split.seconds / baseline.seconds:.2f}"
                    )
                print(line, flush=True)


if __name__ == "__main__":
    main()
