"""Summarises a binary's HIP sections, which hold offload bundles or the marker that a split left."""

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
    """What GPU code one binary has."""

    bundles: tuple[tuple[str, ...], ...] = ()
    """This lists, for each source file, the targets that it has valid code for."""
    mislabelled: tuple[tuple[str, str], ...] = ()
    """This pairs each wrong label with a description of what its object really holds."""
    split: bool = False
    """A split binary's code has been moved out into `.kpack` archives."""
    kpack_group: str | None = None
    """This is `torch` if those archives are named `torch_gfxN.kpack`."""

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for targets in self.bundles for target in targets}))


def read_gpu_code(image: Image) -> GpuCode:
    """Check every code object against its label, and every wrapper against the bundles that exist."""
    marker = section_named(image, MARKER_SECTION)
    if marker:
        group = _KPACK_GROUP.search(marker.stored.read_up_to(0, 4096))
        return GpuCode(split=True, kpack_group=group[1].decode() if group else None)
    bundles = []
    mislabelled = []
    bundle_addresses = set()
    for section in image.sections:
        if section.name != FAT_SECTION:
            continue
        for bundle in read_bundles(section.stored):
            bundle_addresses.add(section.address + bundle.offset)
            faults = {code.target: mismatch(code.target, code.content) for code in bundle.objects}
            mislabelled += [(label, fault) for label, fault in faults.items() if fault]
            if bundle.objects:
                bundles.append(tuple(label for label, fault in faults.items() if not fault))
    for wrapper in read_wrappers(image):
        if wrapper.magic == FAT_MAGIC and wrapper.points_at not in bundle_addresses:
            raise FormatError("it registers GPU code at a place that holds no offload bundle")
    return GpuCode(tuple(bundles), tuple(dict.fromkeys(mislabelled)))


def kpack_archive(path: str) -> tuple[str, str] | None:
    """Return the group and the target of a `.kpack/<group>_<target>.kpack` path, or None for another path."""
    match = _KPACK_PATH.search(path)
    return (match[1], match[2]) if match else None
