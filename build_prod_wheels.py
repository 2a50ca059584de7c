#!/usr/bin/env python3
"""rockwheel, under the name of the script that it replaces. With no command, it builds."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "src"))

try:
    from rockwheel.__main__ import main

    sys.exit(main(script_dir=HERE))
except ModuleNotFoundError as missing:
    print(f'error: {missing}.\nfix: Run `python -m pip install "{HERE}"`.', file=sys.stderr)
    sys.exit(3)
