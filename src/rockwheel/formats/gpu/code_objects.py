"""Tells from the ELF header of an AMD GPU code object which processor it is really for."""

from rockwheel.formats.span import Span

SPIRV_TARGET = "amdgcnspirv"
_ELF64_MAGIC = b"\x7fELF\x02\x01"
_ELF_HEADER_SIZE = 64
# This picks out the ABI version, the machine, the section table's offset, the flags, and that table's shape.
_ELF_HEADER = "<8xB9xH20xQI6xHH"
_MACHINE_AMDGPU = 224
_SPIRV_MAGICS = (b"\x03\x02\x23\x07", b"BC\xc0\xde")  # The second is LLVM bitcode.
# From code object version 4, a feature has two bits of the flags: unsupported, either, off or on.
_FIRST_ABI_WITH_FEATURE_BITS = 2
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
_FEATURE_SIGNS = {2: "-", 3: "+"}
# These are the values of EF_AMDGPU_MACH, which LLVM's AMDGPUUsage lists.
# fmt: off
PROCESSORS = {
    0x28: "gfx801", 0x29: "gfx802", 0x2A: "gfx803", 0x2B: "gfx810", 0x2C: "gfx900", 0x2D: "gfx902",
    0x2E: "gfx904", 0x2F: "gfx906", 0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c", 0x33: "gfx1010",
    0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033",
    0x3D: "gfx1035", 0x3E: "gfx1034", 0x3F: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013",
    0x43: "gfx1150", 0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102", 0x48: "gfx1200",
    0x49: "gfx1250", 0x4A: "gfx1151", 0x4B: "gfx941", 0x4C: "gfx942", 0x4E: "gfx1201", 0x4F: "gfx950",
    0x51: "gfx9-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic", 0x54: "gfx11-generic",
    0x55: "gfx1152", 0x58: "gfx1153", 0x59: "gfx12-generic", 0x5A: "gfx1251", 0x5F: "gfx9-4-generic",
}
# fmt: on
_UNKNOWN = "an unknown processor"


def elf_target(code: Span) -> str | None:
    """Return a target such as `gfx1201` or `gfx90a:xnack+`, or None unless this is a whole AMDGPU ELF file."""
    if code.size < _ELF_HEADER_SIZE or code.read(0, len(_ELF64_MAGIC)) != _ELF64_MAGIC:
        return None
    abi, machine, table_offset, flags, section_size, section_count = code.unpack(_ELF_HEADER, 0)
    if machine != _MACHINE_AMDGPU or table_offset + section_size * section_count > code.size:
        return None
    target = PROCESSORS.get(flags & 0xFF, _UNKNOWN)
    if abi >= _FIRST_ABI_WITH_FEATURE_BITS:
        for feature, shift in _FEATURE_SHIFTS.items():
            sign = _FEATURE_SIGNS.get((flags >> shift) & 0b11)
            if sign:
                target += f":{feature}{sign}"
    return target


def mismatch(label: str, code: Span) -> str | None:
    """Say what the object holds instead of code for its label's target, or return None if the label is right."""
    if label == SPIRV_TARGET:
        return None if code.read_up_to(0, 4) in _SPIRV_MAGICS else "no SPIR-V"
    actual = elf_target(code)
    if actual is None:
        return "no valid code object"
    processor, *features = actual.split(":")
    labelled_processor, *labelled_features = label.split(":")
    if processor == _UNKNOWN and labelled_processor not in PROCESSORS.values():
        return None  # The processor is newer than our table.
    if processor == labelled_processor and set(features) <= set(labelled_features):
        return None
    return f"code for {actual}"
