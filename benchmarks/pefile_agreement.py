"""Compares our reading of every binary in some wheels with pefile's, and lists verify's errors.

usage: python benchmarks/pefile_agreement.py WHEEL...
"""

import sys
import zipfile
from pathlib import Path

import pefile

from rockwheel.formats.pe.exports import Symbol
from rockwheel.formats.pe.image import Linkage
from rockwheel.verification.run_checks import check_wheel, read_wheel

# torch_cpu.dll passes pefile's limits.
pefile.MAX_IMPORT_SYMBOLS = pefile.MAX_SYMBOL_EXPORT_COUNT = 1 << 24
pefile.MAX_IMPORT_NAME_LENGTH = pefile.MAX_SYMBOL_NAME_LENGTH = pefile.MAX_STRING_LENGTH = 1 << 16
_TABLES = [
    pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in ("IMPORT", "DELAY_IMPORT", "EXPORT")
]

Facts = set[tuple[str, str, Symbol]]


def theirs(content: bytes) -> Facts:
    image = pefile.PE(data=content, fast_load=True, max_symbol_exports=1 << 24, max_repeated_symbol=1 << 24)
    image.parse_data_directories(_TABLES)
    facts: Facts = set()
    for kind in ("IMPORT", "DELAY_IMPORT"):
        for entry in getattr(image, f"DIRECTORY_ENTRY_{kind}", ()):
            symbols = (
                each.ordinal if each.import_by_ordinal else each.name.decode() for each in entry.imports
            )
            facts |= {(kind, entry.dll.decode(), symbol) for symbol in symbols}
    for each in getattr(getattr(image, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ()):
        forwarder = (each.forwarder or b"").decode()
        facts |= {
            ("EXPORT", forwarder, symbol)
            for symbol in (each.ordinal, *[(each.name or b"").decode()] * bool(each.name))
        }
    return facts


def ours(linkage: Linkage) -> Facts:
    facts = {("EXPORT", linkage.exports.forwarders.get(symbol, ""), symbol) for symbol in linkage.exports}
    for wanted in linkage.imports:
        facts |= {
            ("DELAY_IMPORT" if wanted.delayed else "IMPORT", wanted.dll, each) for each in wanted.symbols
        }
    return facts


def main(wheels: list[Path]) -> int:
    binaries = disagreements = 0
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for binary in read_wheel(wheel).binaries:
                binaries += 1
                read = ours(binary.linkage) if binary.linkage else set()
                if differing := read ^ theirs(archive.read(binary.path)):
                    disagreements += 1
                    print(f"  DIFFERS {binary.path}: {len(differing)}, such as {differing.pop()}")
        errors = {
            f"{each.code}:{each.subject}" for each in check_wheel(wheel).findings if each.severity == "error"
        }
        print(f"{wheel.name}: {', '.join(sorted(errors)) or 'no errors'}")
    print(f"{len(wheels)} wheels, {binaries} binaries, {disagreements} read differently")
    return bool(disagreements)


if __name__ == "__main__":
    sys.exit(main([Path(word) for word in sys.argv[1:]]) if sys.argv[1:] else __doc__)
