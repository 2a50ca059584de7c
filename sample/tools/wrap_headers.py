"""Puts a guard around the installed headers."""

import sys
from pathlib import Path

GUARD = b"#if !defined(TORCH_STABLE_ONLY)\n"

for header in Path(sys.argv[1], "ATen", "core").glob("*.h"):
    if not (text := header.read_bytes()).startswith(GUARD):
        header.write_bytes(GUARD + text + b"#endif\n")
