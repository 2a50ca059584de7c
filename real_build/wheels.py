"""Fetches Windows wheels from the package index."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from real_build.folders import run


def windows_wheel(pin: str, cache: Path) -> Path:
    """`pin` is `name==version`."""
    pattern = f"{pin.replace('==', '-')}-*.whl"
    if not any(cache.glob(pattern)):
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache) as scratch:
            target = ["--only-binary=:all:", "--platform=win_amd64", "--python-version=3.12"]
            run(sys.executable, "-m", "pip", "download", "--no-deps", *target, "--dest", scratch, pin)
            (wheel,) = Path(scratch).iterdir()
            wheel.rename(cache / wheel.name)
    return next(cache.glob(pattern))
