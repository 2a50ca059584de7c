#!/usr/bin/env python3
"""Runs rockwheel in place of TheRock's script of this name, and takes that script's command lines.

With no command, it builds. `rockwheel/cli/therock.py` holds what else differs from the `rockwheel` command.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "src"))

try:
    from rockwheel.__main__ import main

    sys.exit(main(script_dir=HERE))
except ModuleNotFoundError as missing:
    # rockwheel is installed from its checkout, but a copy of this script may lie anywhere.
    if (HERE / "src" / "rockwheel").is_dir():
        fix = f'Run `"{sys.executable}" -m pip install "{HERE}"`.'
    else:
        fix = f'In the folder of your rockwheel checkout, run `"{sys.executable}" -m pip install .`'
    print(f"error: {missing}.\nfix: {fix}", file=sys.stderr)
    sys.exit(3)
