"""Writes small Windows binaries and offload bundles, so that most tests need no compiler."""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence

import zstandard

from rockwheel.formats.gpu.code_objects import PROCESSORS

BASE = 0x1000_0000
MACHINES = {"x64": 0x8664, "x86": 0x14C, "arm64": 0xAA64}
Imports = Mapping[str, Sequence[str | int]]

_TEXT, _RDATA = 0x1000, 0x2000
_CODE, _DATA = 0x6000_0020, 0x4000_0040
CALL, JUMP, LOAD = b"\xff\x15", b"\xff\x25", b"\x48\x8b\x05"


class _Data(bytearray):
    def add(self, content: bytes) -> int:
        self.extend(bytes(-len(self) % 8))
        self.extend(content)
        return _RDATA + len(self) - len(content)

    def text(self, text: str, hint: bytes = b"") -> int:
        return self.add(hint + text.encode() + b"\0")

    def thunks(self, symbols: Sequence[str | int], wide: bool) -> int:
        by_ordinal = 1 << (63 if wide else 31)
        entries = [
            by_ordinal | symbol if isinstance(symbol, int) else self.text(symbol, b"\0\0")
            for symbol in symbols
        ]
        return self.add(struct.pack(f"<{len(entries) + 1}{'Q' if wide else 'I'}", *entries, 0))


def dll(
    imports: Imports | None = None,
    exports: Iterable[str] = (),
    *,
    delayed: Imports | None = None,
    forwards: Mapping[str, str] | None = None,
    machine: str = "x64",
    sections: Mapping[str, bytes] | None = None,
    base_slot_use: bytes | None = None,
    then: bytes = b"",
    clr_flags: int | None = None,
    linker: tuple[int, int] = (14, 0),
    version: tuple[int, int] | None = None,
    load_flags: int | None = None,
    strings: Iterable[str] = (),
) -> bytes:
    """Return a DLL whose ordinals count from 1.

    `base_slot_use` is an instruction that reads a pointer to the image base, and `then` is the code after it.
    """
    wide = machine != "x86"
    data, tables, code = _Data(8), {}, then + b"\xc3"
    if imports:
        rows = [
            struct.pack("<I8xII", data.thunks(symbols, wide), data.text(name), data.thunks(symbols, wide))
            for name, symbols in imports.items()
        ]
        tables[1] = data.add(b"".join(rows) + bytes(20)), 20 * len(rows) + 20
    if delayed:
        rows = [
            struct.pack(
                "<5I12x", 1, data.text(name), _RDATA, data.thunks(symbols, wide), data.thunks(symbols, wide)
            )
            for name, symbols in delayed.items()
        ]
        tables[13] = data.add(b"".join(rows) + bytes(32)), 32 * len(rows) + 32
    if offered := {**dict.fromkeys(exports), **(forwards or {})}:
        tables[0] = _export_table(data, offered)
    if base_slot_use:
        slot = data.add(struct.pack("<Q", BASE))
        code = base_slot_use + struct.pack("<i", slot - (_TEXT + len(base_slot_use) + 4)) + code
        tables[5] = data.add(struct.pack("<IIHH", slot & ~0xFFF, 12, 0xA000 | slot & 0xFFF, 0)), 12
    if clr_flags is not None:
        tables[14] = data.add(struct.pack("<I12xI52x", 72, clr_flags)), 72
    if version:
        tables[2] = data.add(struct.pack("<16xIIHH44x", 0xFEEF04BD, 0x10000, *reversed(version))), 72
    if load_flags is not None:
        tables[10] = (
            data.add(struct.pack(f"<I{74 if wide else 50}xH32x", 112 if wide else 88, load_flags)),
            64,
        )
    for text in strings:
        data.text(text)
    image = bytearray(_link(machine, tables, {".text": code, ".rdata": bytes(data), **(sections or {})}))
    image[0x5A:0x5C] = linker
    return bytes(image)


def hip_dll(*targets: str, imports: Imports | None = None) -> bytes:
    return dll(imports, sections={".hip_fat": bundle(targets)})


def code_object(target: str, body: bytes = b"kernels") -> bytes:
    """Return the least that passes for a target's ELF file."""
    if target == "amdgcnspirv":
        return b"\x03\x02\x23\x07" + body
    name, *features = target.split(":")
    flags = next((number for number, known in PROCESSORS.items() if known == name), 0xFF)
    for feature in features:
        flags |= (3 if feature.endswith("+") else 2) << (8 if feature.startswith("xnack") else 10)
    return struct.pack("<9s7xHHI24xI12x", b"\x7fELF\2\1\1\x40\3", 3, 224, 1, flags) + body


def bundle(targets: Iterable[str], code: bytes | None = None, body: bytes = b"kernels") -> bytes:
    """Return an offload bundle. `code` replaces each target's whole object, and `body` what follows its header."""
    entries = {"host-x86_64-pc-windows-msvc-": b""}
    entries |= {
        f"hipv4-amdgcn-amd-amdhsa--{target}": code_object(target, body) if code is None else code
        for target in targets
    }
    return bundle_of(entries)


def bundle_of(entries: dict[str, bytes]) -> bytes:
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries))
    offset = len(header) + sum(24 + len(name) for name in entries)
    for name, content in entries.items():
        header += struct.pack("<QQQ", offset, len(content), len(name)) + name.encode()
        offset += len(content)
    return header + b"".join(entries.values())


def compressed(plain: bytes, version: int, method: str) -> bytes:
    payload = zlib.compress(plain) if method == "zlib" else zstandard.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(payload), len(plain)),
        3: struct.pack("<QQ", 32 + len(payload), len(plain)),
    }
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes[version] + bytes(8) + payload


def _export_table(data: _Data, offered: Mapping[str, str | None]) -> tuple[int, int]:
    start = data.add(bytes(40))
    count, order = len(offered), list(offered)
    functions = [data.text(forwarder) if forwarder else _TEXT for forwarder in offered.values()]
    arrays = (
        data.add(struct.pack(f"<{count}I", *functions)),
        data.add(struct.pack(f"<{count}I", *map(data.text, sorted(order)))),
        data.add(struct.pack(f"<{count}H", *sorted(range(count), key=order.__getitem__))),
    )
    struct.pack_into("<12x7I", data, start - _RDATA, data.text("made.dll"), 1, count, count, *arrays)
    return start, _RDATA + len(data) - start


def _link(machine: str, tables: Mapping[int, tuple[int, int]], sections: Mapping[str, bytes]) -> bytes:
    rows, body, address = b"", b"", _TEXT
    for name, content in sections.items():
        stored = content + bytes(-len(content) % 0x200)
        place = len(content), address, len(stored), 0x400 + len(body)
        rows += struct.pack("<8s4I12xI", name.encode(), *place, _CODE if name.startswith(".text") else _DATA)
        body += stored
        address += len(content) + -len(content) % 0x1000
    wide = machine != "x86"
    optional = struct.pack("<H22xQ", 0x20B, BASE) if wide else struct.pack("<H26xI", 0x10B, BASE)
    optional += struct.pack("<II8xH6xII4xHH", 0x1000, 0x200, 6, address, 0x400, 2, 0)
    optional += bytes(36 if wide else 20) + struct.pack("<I", 16)
    optional += b"".join(struct.pack("<II", *tables.get(index, (0, 0))) for index in range(16))
    header = struct.pack("<2s58xI4s", b"MZ", 0x40, b"PE\0\0")
    header += struct.pack("<HH12xHH", MACHINES[machine], len(sections), len(optional), 0x2022)
    return (header + optional + rows).ljust(0x400, b"\0") + body
