"""Does what clang asks of clang-offload-bundler, which zig leaves out. It never compresses."""

import struct
import sys
from pathlib import Path


def values(option):
    return [word.partition("=")[2] for word in sys.argv[1:] if word.lstrip("-").startswith(f"{option}=")]


(targets,), (output,), (alignment,) = values("targets"), values("output"), values("bundle-align")
names = [name.encode() for name in targets.split(",")]
header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names))
header_size = len(header) + sum(24 + len(name) for name in names)
body = b""
for name, source in zip(names, values("input"), strict=True):
    code = b"" if source.lower() == "nul" else Path(source).read_bytes()
    body += bytes(-(header_size + len(body)) % int(alignment))
    header += struct.pack("<QQQ", header_size + len(body), len(code), len(name)) + name
    body += code
Path(output).write_bytes(header + body)
