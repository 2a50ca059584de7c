"""Packs a wheel that really passes 4 GB, and has rockwheel, unzip, pip and uv read it. Needs 15 GB of disk."""

import filecmp
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import ROCKWHEEL, measure

from rockwheel.formats.wheels import packing

with tempfile.TemporaryDirectory() as scratch:
    large, site, wheel = (Path(scratch, name) for name in ("large", "site", "demo-1.0-py3-none-any.whl"))
    noise = os.urandom(1 << 26)
    with large.open("wb") as file:
        file.writelines([noise] * 65)
    contents: dict[str, packing.Content] = {
        "demo/large.bin": large,
        "demo-1.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        "demo-1.0.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    packing.write_wheel(wheel, packing.measure(contents, 2), "demo-1.0.dist-info", epoch=0, threads=2)
    print(f"{wheel.stat().st_size / 1e9:.2f} GB")
    commands = {
        "verify": [*ROCKWHEEL, "verify"],
        "unzip": ["unzip", "-tq"],
        "pip": [sys.executable, "-m", "pip", "install", "--no-index", "--target", site],
        "uv": [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--no-cache",
            "-p",
            sys.executable,
            "--target",
            site,
        ],
    }
    for name, command in commands.items():
        cost = measure([*command, wheel])
        if site in command:
            if not filecmp.cmp(large, site / "demo/large.bin", shallow=False):
                raise SystemExit(f"{name} installed other bytes")
            shutil.rmtree(site)
        print(f"{name:7} accepts it: {cost.seconds:5.1f} s", flush=True)
