"""`python -m real_build [FOLDER]` assembles the inputs, and prints the folder to build in."""

import argparse
from pathlib import Path

from real_build.workspace import assemble_workspace
from rockwheel import RockwheelError
from rockwheel.system.host import Host

host = Host.here()
parser = argparse.ArgumentParser(prog="python -m real_build", description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default=host.cache / "real")
try:
    print(assemble_workspace(host, parser.parse_args().folder.resolve()))
except RockwheelError as error:
    raise SystemExit(f"{error.message} {error.fix}") from None
