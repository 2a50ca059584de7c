"""Writes code objects with kernels, and DLLs that register them, for tests that run without a compiler."""

import struct
from collections.abc import Iterable, Mapping, Sequence

import msgpack

from support.binaries import BASE, _link, code_object
from support.split_sets import plain_bundle

HIP_IMPORTS = ("__hipRegisterFatBinary", "__hipRegisterFunction", "__hipRegisterVar")
_TEXT = 0x1000
# These are clang's instructions at -O2 for the six arguments on the stack.
_STACK_ARGUMENTS = bytes.fromhex("0f11742438 0f11742428 48c744244800000000 c7442420ffffffff")


def object_with(target: str, kernels: Mapping[str, tuple[int, int, int]] | Iterable[str]) -> bytes:
    """Return a code object. A kernel may come with its VGPR spills, SGPR spills and bytes of scratch memory."""
    usages = kernels if isinstance(kernels, Mapping) else dict.fromkeys(kernels, (0, 0, 0))
    strings, symbols, described = b"\0", bytes(24), []
    for name, (vgprs, sgprs, scratch) in usages.items():
        for symbol, info in ((name, 0x12), (f"{name}.kd", 0x11)):
            symbols += struct.pack("<IB19x", len(strings), info)
            strings += symbol.encode() + b"\0"
        figures = {
            ".vgpr_spill_count": vgprs,
            ".sgpr_spill_count": sgprs,
            ".private_segment_fixed_size": scratch,
        }
        described.append({".name": name, **figures})
    metadata = msgpack.packb({"amdhsa.version": [1, 2], "amdhsa.kernels": described})
    note = struct.pack("<III8s", 7, len(metadata), 32, b"AMDGPU") + metadata + bytes(-len(metadata) % 4)
    body, rows = b"", bytes(64)
    for kind, content, link in ((7, note, 0), (11, symbols, 3), (3, strings, 0)):
        rows += struct.pack("<4xI16xQQI20x", kind, 64 + len(body), len(content), link)
        body += content
    elf = bytearray(code_object(target, body + rows))
    struct.pack_into("<Q", elf, 40, 64 + len(body))
    struct.pack_into("<HH", elf, 58, 64, 4)
    return bytes(elf)


def source(registered: Sequence[str], pack=bytes, **kernels_by_target) -> tuple[Sequence[str], bytes]:
    """Return one source file for `registering_dll`. In a target's keyword, `_` stands for `-`."""
    by_target = {name.replace("_", "-"): kernels for name, kernels in kernels_by_target.items()}
    objects = {target: object_with(target, kernels) for target, kernels in by_target.items()}
    return registered, pack(plain_bundle(objects))


def registering_dll(*sources: tuple[Sequence[str], bytes]) -> bytes:
    """Return a DLL with a constructor for each source file, which is its registered names and its bundle."""
    code_size = 6 * len(HIP_IMPORTS) + sum(13 + 56 * len(names) for names, _ in sources)
    data_address = _after(_TEXT, code_size)
    data, slots_address = _import_table(data_address)
    data_size = len(data) + sum(len(name.encode()) + 1 for names, _ in sources for name in names)
    functions_address = _after(data_address, data_size)
    wrappers_address = _after(functions_address, 12 * len(sources))
    fat_address = _after(wrappers_address, 24 * len(sources))
    code, functions, wrappers, fat = bytearray(), bytearray(), bytearray(), bytearray()

    def refer(opcode: str, address: int) -> None:
        code.extend(bytes.fromhex(opcode))
        code.extend(struct.pack("<i", address - (_TEXT + len(code) + 4)))

    for number in range(len(HIP_IMPORTS)):
        refer("ff25", slots_address + 8 * number)  # jmp [slot]
    for names, bundle in sources:
        start = _TEXT + len(code)
        refer("488d0d", wrappers_address + len(wrappers))  # lea rcx, wrapper
        refer("e8", _TEXT)
        for name in names:
            code.extend(_STACK_ARGUMENTS)
            refer("488d15", data_address)  # lea rdx, the host's handle
            refer("4c8d05", data_address + len(data))  # lea r8, name
            code.extend(bytes.fromhex("4889f1 4d89c1 0f1f4000"))  # mov rcx, rsi; mov r9, r8; nop
            refer("e8", _TEXT + 6)
            data += name.encode() + b"\0"
        code.append(0xC3)
        functions += struct.pack("<II4x", start, _TEXT + len(code))
        wrappers += struct.pack("<4sIQ8x", b"FPIH", 1, BASE + fat_address + len(fat))
        fat += bundle + bytes(-len(bundle) % 4096)
    assert len(code) == code_size
    sections = {".text": code, ".rdata": data, ".pdata": functions, ".hipFatB": wrappers, ".hip_fat": fat}
    return _link("x64", {1: (data_address, 40), 3: (functions_address, len(functions))}, sections)


def _after(address: int, size: int) -> int:
    return address + size + -size % 0x1000


def _import_table(address: int) -> tuple[bytearray, int]:
    """Return the imports from HIP's runtime for a section at this address, and the address of their slots."""
    slots_address = address + 40
    names_address = slots_address + 8 * (len(HIP_IMPORTS) + 1)
    names, slots = b"amdhip64_7.dll\0", b""
    for name in HIP_IMPORTS:
        slots += struct.pack("<Q", names_address + len(names))
        names += b"\0\0" + name.encode() + b"\0"
    row = struct.pack("<I8xII20x", slots_address, names_address, slots_address)
    return bytearray(row + slots + bytes(8) + names), slots_address
