"""What a PE file's HIP sections hold: offload bundles, or the marker that a kpack split leaves instead."""

import re
from dataclasses import dataclass

from rockwheel.formats.bundles import read_bundles
from rockwheel.formats.code_objects import mismatch
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe import Image

_WRAPPER = re.compile(rb"FPIH\x01\0\0\0(.{8})", re.DOTALL)
_KPACK_GROUP = re.compile(rb"/([\w.-]+)_(?:@GFXARCH@|gfx[\w:+-]+)\.kpack")
_KPACK_PATH = re.compile(r"(?:^|/)\.kpack/([^/]+)_(gfx[\w:+-]+)\.kpack$")


@dataclass(frozen=True)
class GpuCode:
    bundles: tuple[tuple[str, ...], ...] = ()
    """For each source file, the targets that it has valid code for."""
    mislabelled: tuple[tuple[str, str], ...] = ()
    """Each label whose object is something else, with what that is."""
    split: bool = False
    """The code was moved out into `.kpack` archives."""
    kpack_group: str | None = None
    """`torch` where those archives are named `torch_gfxN.kpack`."""

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for targets in self.bundles for target in targets}))


def read_gpu_code(image: Image) -> GpuCode:
    for section in image.sections:
        if section.name == ".kpackrf":
            group = _KPACK_GROUP.search(section.stored.read_up_to(0, 4096))
            return GpuCode(split=True, kpack_group=group[1].decode() if group else None)
    bundles, mislabelled, addresses = [], [], set()
    for section in image.sections:
        for bundle in read_bundles(section.stored) if section.name == ".hip_fat" else ():
            addresses.add(image.base + section.address + bundle.offset)
            faults = {each.target: mismatch(each.target, each.content) for each in bundle.objects}
            mislabelled += [(label, fault) for label, fault in faults.items() if fault]
            if faults:
                bundles.append(tuple(label for label, fault in faults.items() if not fault))
    for section in image.sections:
        for _, block in section.stored.blocks(1 << 20, overlap=15) if section.name == ".hipFatB" else ():
            if not addresses.issuperset(int.from_bytes(at, "little") for at in _WRAPPER.findall(block)):
                raise FormatError("it registers GPU code at a place that holds no offload bundle")
    return GpuCode(tuple(bundles), tuple(dict.fromkeys(mislabelled)))


def kpack_archive(path: str) -> tuple[str, str] | None:
    """The group and the target of a `.kpack/<group>_<target>.kpack` path."""
    match = _KPACK_PATH.search(path)
    return (match[1], match[2]) if match else None
