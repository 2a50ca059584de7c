"""Packs a wheel that really passes 4 GB, and has rockwheel, unzip, pip and uv read it. It needs 15 GB of disk."""

import filecmp
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import ROCKWHEEL, measure

from rockwheel.formats.wheels import packing

LARGE_MEMBER = "demo/large.bin"
BLOCK_BYTES = 64 << 20
BLOCKS = 65


def write_large_wheel(wheel: Path, large_file: Path) -> None:
    """Fill `large_file` with bytes that do not compress, and pack it into `wheel`."""
    noise = os.urandom(BLOCK_BYTES)
    with large_file.open("wb") as file:
        for _ in range(BLOCKS):
            file.write(noise)
    contents: dict[str, packing.Content] = {
        LARGE_MEMBER: large_file,
        "demo-1.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        "demo-1.0.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    packing.write_wheel(wheel, packing.measure(contents, 2), "demo-1.0.dist-info", epoch=0, threads=2)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        large_file, site = Path(scratch, "large"), Path(scratch, "site")
        wheel = Path(scratch, "demo-1.0-py3-none-any.whl")
        write_large_wheel(wheel, large_file)
        print(f"{wheel.stat().st_size / 1e9:.2f} GB")
        python = sys.executable
        readers = {
            "verify": [*ROCKWHEEL, "verify"],
            "unzip": ["unzip", "-tq"],
            "pip": [python, "-m", "pip", "install", "--no-index", "--target", site],
            "uv": [python, "-m", "uv", "pip", "install", "--no-cache", "-p", python, "--target", site],
        }
        for name, command in readers.items():
            cost = measure([*command, wheel])
            if "install" in command:
                if not filecmp.cmp(large_file, site / LARGE_MEMBER, shallow=False):
                    raise SystemExit(f"{name} installed other bytes than were packed.")
                shutil.rmtree(site)
            print(f"{name:7} accepts it: {cost.seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    main()
