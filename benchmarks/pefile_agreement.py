"""Compares our reading of every binary in some wheels with pefile's, and lists verify's errors.

usage: python benchmarks/pefile_agreement.py WHEEL...
"""

import sys
import zipfile
from pathlib import Path

import pefile

from rockwheel.formats.pe.linkage import Linkage, Symbol
from rockwheel.verification.run_checks import check_wheel, read_wheel

# torch_cpu.dll exceeds pefile's usual limits.
pefile.MAX_IMPORT_SYMBOLS = pefile.MAX_SYMBOL_EXPORT_COUNT = 1 << 24
pefile.MAX_IMPORT_NAME_LENGTH = pefile.MAX_SYMBOL_NAME_LENGTH = pefile.MAX_STRING_LENGTH = 1 << 16
_TABLES = [
    pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{name}"] for name in ("IMPORT", "DELAY_IMPORT", "EXPORT")
]

Facts = set[tuple[str, str, Symbol]]
"""A fact is a table, the DLL or the forwarder, and a symbol."""


def facts_from_pefile(content: bytes) -> Facts:
    image = pefile.PE(data=content, fast_load=True, max_symbol_exports=1 << 24, max_repeated_symbol=1 << 24)
    image.parse_data_directories(_TABLES)
    facts: Facts = set()
    for table in ("IMPORT", "DELAY_IMPORT"):
        for entry in getattr(image, f"DIRECTORY_ENTRY_{table}", ()):
            for imported in entry.imports:
                symbol = imported.ordinal if imported.import_by_ordinal else imported.name.decode()
                facts.add((table, entry.dll.decode(), symbol))
    if hasattr(image, "DIRECTORY_ENTRY_EXPORT"):
        for exported in image.DIRECTORY_ENTRY_EXPORT.symbols:
            forwarder = (exported.forwarder or b"").decode()
            facts.add(("EXPORT", forwarder, exported.ordinal))
            if exported.name:
                facts.add(("EXPORT", forwarder, exported.name.decode()))
    return facts


def facts_from_rockwheel(linkage: Linkage | None) -> Facts:
    if linkage is None:
        return set()
    facts = {("EXPORT", linkage.exports.forwarders.get(symbol, ""), symbol) for symbol in linkage.exports}
    for wanted in linkage.imports:
        table = "DELAY_IMPORT" if wanted.delayed else "IMPORT"
        facts.update((table, wanted.dll, symbol) for symbol in wanted.symbols)
    return facts


def main(wheels: list[Path]) -> int:
    """Print each disagreement and each wheel's errors. Return 1 if any binary was read differently."""
    binaries = disagreements = 0
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for binary in read_wheel(wheel).binaries:
                binaries += 1
                differing = facts_from_rockwheel(binary.linkage) ^ facts_from_pefile(
                    archive.read(binary.path)
                )
                if differing:
                    disagreements += 1
                    print(f"  DIFFERS {binary.path}: {len(differing)}, such as {differing.pop()}")
        findings = check_wheel(wheel).findings
        errors = {f"{finding.code}:{finding.subject}" for finding in findings if finding.severity == "error"}
        print(f"{wheel.name}: {', '.join(sorted(errors)) or 'no errors'}")
    print(f"{len(wheels)} wheels, {binaries} binaries, {disagreements} read differently")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main([Path(word) for word in sys.argv[1:]]) if sys.argv[1:] else __doc__)
