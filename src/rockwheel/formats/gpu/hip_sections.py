"""What a PE file's HIP sections hold: offload bundles, or the marker that a kpack split leaves instead."""

import re
from dataclasses import dataclass

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.bundles import read_bundles
from rockwheel.formats.gpu.code_objects import mismatch
from rockwheel.formats.gpu.kpack_binary import (
    FAT_MAGIC,
    FAT_SECTION,
    MARKER_SECTION,
    read_wrappers,
    section_named,
)
from rockwheel.formats.pe.image import Image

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
    if marker := section_named(image, MARKER_SECTION):
        group = _KPACK_GROUP.search(marker.stored.read_up_to(0, 4096))
        return GpuCode(split=True, kpack_group=group[1].decode() if group else None)
    bundles, mislabelled, addresses = [], [], set()
    for section in image.sections:
        for bundle in read_bundles(section.stored) if section.name == FAT_SECTION else ():
            addresses.add(section.address + bundle.offset)
            faults = {each.target: mismatch(each.target, each.content) for each in bundle.objects}
            mislabelled += [(label, fault) for label, fault in faults.items() if fault]
            if faults:
                bundles.append(tuple(label for label, fault in faults.items() if not fault))
    if any(it.magic == FAT_MAGIC and it.points_at not in addresses for it in read_wrappers(image)):
        raise FormatError("it registers GPU code at a place that holds no offload bundle")
    return GpuCode(tuple(bundles), tuple(dict.fromkeys(mislabelled)))


def kpack_archive(path: str) -> tuple[str, str] | None:
    """The group and the target of a `.kpack/<group>_<target>.kpack` path."""
    match = _KPACK_PATH.search(path)
    return (match[1], match[2]) if match else None
