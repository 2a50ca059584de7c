"""Rewrites data/python_exports.txt from conda-forge's Windows Pythons, and data/api_sets.txt from a schema.

usage: python scripts/update_windows_tables.py path/to/apisetschema.dll
"""

import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rockwheel import data
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import read_linkage
from rockwheel.system.host import Host
from rockwheel.toolchain.conda import conda_prefix

MINORS = range(10, 15)


def python_exports(host: Host) -> Iterator[str]:
    """Yield the lines of python_exports.txt. Symbols that the same DLLs export share a line."""
    exporters: dict[str, list[str]] = defaultdict(list)
    for minor in MINORS:
        specs = [f"python=3.{minor}", f"python_abi 3.{minor}.* *_cp3{minor}"]
        prefix = conda_prefix(host, f"exports-3.{minor}", specs, for_windows=True)
        for dll, label in ((f"python3{minor}.dll", f"3{minor}"), ("python3.dll", f"abi3{minor}")):
            with (prefix / dll).open("rb") as file:
                for symbol in read_linkage(Image(file)).exports:
                    if isinstance(symbol, str):
                        exporters[symbol].append(label)
    groups = defaultdict(list)
    for symbol, labels in sorted(exporters.items()):
        groups[" ".join(labels)].append(symbol)
    yield "# Each line names DLLs, and then what they export."
    yield "# `312` is python312.dll, and `abi312` the python3.dll of Python 3.12."
    yield from (f"{labels}: {' '.join(symbols)}" for labels, symbols in sorted(groups.items()))


def api_sets(schema: Path) -> Iterator[str]:
    """Yield the lines of api_sets.txt, from the table of names in the `.apiset` section of apisetschema.dll."""
    with schema.open("rb") as file:
        table = next(section.stored for section in Image(file).sections if section.name == ".apiset")
        count, start = table.unpack("<12xII", 0)
        entries = struct.iter_unpack("<4xI4xI8x", table.read(start, 24 * count))
        names = {table.read(offset, size).decode("utf-16-le") for offset, size in entries}
    yield "# Wine's schema gives Windows 10 these API sets. Names lack their last number, which the loader ignores."
    yield from sorted(names)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    schema = sys.argv[1]
    for name, lines in (
        ("api_sets", api_sets(Path(schema))),
        ("python_exports", python_exports(Host.here())),
    ):
        Path(data.__file__).with_name(f"{name}.txt").write_bytes("\n".join([*lines, ""]).encode())
