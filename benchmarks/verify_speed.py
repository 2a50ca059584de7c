"""Times `rockwheel verify` against delvewheel and plain inflating, and `--installed` on the same files.

usage: python benchmarks/verify_speed.py WHEEL...
"""

import sys
import tempfile
from pathlib import Path

from measure import ROCKWHEEL, machine, measure, median

ROUNDS = 9


def side_by_side(wheel: Path, site: Path) -> None:
    """Install the wheel into `site`, run the commands in alternating rounds, and print their median costs."""
    python = (sys.executable, "-m")
    target = ("--python-platform=windows", "--python-version=3.12", f"--python={sys.executable}")
    measure([*python, "uv", "pip", "install", "--no-cache", *target, f"--target={site}", wheel])
    commands = {
        "verify": [*ROCKWHEEL, "verify", wheel],
        "zipfile -t": [*python, "zipfile", "-t", wheel],
        "delvewheel": [*python, "delvewheel", "show", "--ignore-existing", "--analyze-existing", wheel],
        "--installed": [*ROCKWHEEL, "verify", "--installed", site],
    }
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    costs = {name: median([one_round[name] for one_round in rounds]) for name in commands}
    print(f"{wheel.name}, installed as one of {len(list(site.glob('*.dist-info')))} distributions")
    for name, cost in costs.items():
        ratio = costs["verify"].seconds / cost.seconds
        print(f"  {name:12}{cost.seconds:6.2f} s {cost.megabytes:6.0f} MB   verify takes {ratio:.2f} of that")


if __name__ == "__main__":
    wheels = [Path(word) for word in sys.argv[1:]]
    if not wheels:
        sys.exit(__doc__)
    print(f"{machine()}; medians of {ROUNDS} alternating rounds")
    for path in wheels:
        with tempfile.TemporaryDirectory() as scratch:
            side_by_side(path, Path(scratch))
