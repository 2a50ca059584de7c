"""AMD GPU code objects: which processor an ELF file really is for."""

from rockwheel.formats.span import Span

_ELF64 = b"\x7fELF\x02\x01"
_AMDGPU = 224
_SPIRV = (b"\x03\x02\x23\x07", b"BC\xc0\xde")
# EF_AMDGPU_MACH, as in LLVM's AMDGPUUsage.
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
    """Such as `gfx1201` or `gfx90a:xnack+`. None for anything but a whole AMDGPU ELF file."""
    if code.size < 64 or code.read(0, len(_ELF64)) != _ELF64:
        return None
    abi, machine, sections, flags, entry_size, entries = code.unpack("<8xB9xH20xQI6xHH", 0)
    if machine != _AMDGPU or sections + entry_size * entries > code.size:
        return None
    # From code object version 4, a feature has two bits: unsupported, either, off or on.
    states = {"sramecc": flags >> 10 & 3, "xnack": flags >> 8 & 3} if abi >= 2 else {}
    features = "".join(f":{name}{'-+'[state - 2]}" for name, state in states.items() if state >= 2)
    return PROCESSORS.get(flags & 0xFF, _UNKNOWN) + features


def mismatch(label: str, code: Span) -> str | None:
    """What the object holds, if that is not code for the target that it is labelled with."""
    if label == "amdgcnspirv":
        return None if code.read_up_to(0, 4) in _SPIRV else "no SPIR-V"
    actual = elf_target(code)
    if actual is None:
        return "no valid code object"
    processor, *features = actual.split(":")
    labelled, *labelled_features = label.split(":")
    if processor == _UNKNOWN and labelled not in PROCESSORS.values():
        return None  # a processor that is newer than our table
    return None if processor == labelled and set(features) <= set(labelled_features) else f"code for {actual}"
