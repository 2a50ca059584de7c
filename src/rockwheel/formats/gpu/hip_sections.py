"""Summarises a binary's HIP sections, which hold offload bundles or the marker that a split left."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.bundles import Bundle, read_bundles
from rockwheel.formats.gpu.code_objects import SPIRV_TARGET, mismatch
from rockwheel.formats.gpu.kernels import kernel_names
from rockwheel.formats.gpu.kpack_binary import (
    FAT_MAGIC,
    FAT_SECTION,
    MARKER_SECTION,
    read_wrappers,
    section_named,
)
from rockwheel.formats.gpu.registrations import Registered, read_registered_kernels
from rockwheel.formats.gpu.zstd_stream import UNPACKING_THREADS
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span

_KPACK_GROUP = re.compile(rb"/([\w.-]+)_(?:@GFXARCH@|gfx[\w:+-]+)\.kpack")
_KPACK_PATH = re.compile(r"(?:^|/)\.kpack/([^/]+)_(gfx[\w:+-]+)\.kpack$")


class AbsentKernels(NamedTuple):
    """These kernels of one source file are registered, and are not in its code for this target."""

    target: str
    names: tuple[str, ...]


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
    absent: tuple[AbsentKernels, ...] = ()
    """This lists what the code inside the binary lacks."""
    registered: tuple[Registered, ...] = ()
    """A split binary keeps the kernels of each wrapper here, to be compared with the archives."""
    unread_sources: int = 0
    """It is not known which kernels this many source files register."""

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for targets in self.bundles for target in targets}))


class _BundleSummary(NamedTuple):
    """This holds what the objects of one bundle have shown."""

    targets: list[str]
    """These targets have valid code."""
    mislabelled: list[tuple[str, str]]
    absent: list[AbsentKernels]


def read_gpu_code(image: Image) -> GpuCode:
    """Check every code object against its label and its registered kernels, and every wrapper against the bundles."""
    wrappers = list(read_wrappers(image))
    registered = read_registered_kernels(image, wrappers)
    marker = section_named(image, MARKER_SECTION)
    if marker:
        match = _KPACK_GROUP.search(marker.stored.read_up_to(0, 4096))
        group = match[1].decode() if match else None
        return GpuCode(
            split=True, kpack_group=group, registered=registered, unread_sources=registered.count(None)
        )
    # With -fgpu-rdc, the source files share one bundle.
    kernels_by_address: dict[int, list[str]] = defaultdict(list)
    for wrapper, kernels in zip(wrappers, registered, strict=True):
        kernels_by_address[wrapper.points_at].extend(kernels or ())
    bundles = fat_bundles(image)
    if any(wrapper.magic == FAT_MAGIC and wrapper.points_at not in bundles for wrapper in wrappers):
        raise FormatError("it registers GPU code at a place that holds no offload bundle")
    # For plain bundles, a second thread would only compete for the interpreter lock.
    threads = UNPACKING_THREADS if any(bundle.is_compressed for bundle in bundles.values()) else 1
    with ThreadPoolExecutor(threads) as pool:
        kernels_by_bundle = [kernels_by_address[address] for address in bundles]
        summaries = list(pool.map(_summarize, bundles.values(), kernels_by_bundle))
    mislabelled = (fault for summary in summaries for fault in summary.mislabelled)
    return GpuCode(
        bundles=tuple(
            tuple(summary.targets) for summary in summaries if summary.targets or summary.mislabelled
        ),
        mislabelled=tuple(dict.fromkeys(mislabelled)),
        absent=tuple(absent for summary in summaries for absent in summary.absent if absent.names),
        unread_sources=registered.count(None),
    )


def fat_bundles(image: Image) -> dict[int, Bundle]:
    """Return the binary's offload bundles by their addresses. Several threads may read them at once."""
    sections = [section for section in image.sections if section.name == FAT_SECTION]
    if not sections:
        return {}
    file = Span.of(sections[0].stored.file).for_threads()
    return {
        section.address + bundle.offset: bundle
        for section in sections
        for bundle in read_bundles(file.part(section.stored.start, section.stored.size))
    }


def absent_kernels(target: str, registered: Sequence[str], present: Iterable[str]) -> AbsentKernels:
    """Return the registered kernels that are not among those present in the target's code, in their order."""
    present_names = set(present)
    return AbsentKernels(target, tuple(name for name in registered if name not in present_names))


def _summarize(bundle: Bundle, registered: Sequence[str]) -> _BundleSummary:
    """Unpack a bundle, and compare each of its objects with its label and with the registered kernels."""
    summary = _BundleSummary(targets=[], mislabelled=[], absent=[])
    for code in bundle.objects:
        if fault := mismatch(code.target, code.content):
            summary.mislabelled.append((code.target, fault))
            continue
        summary.targets.append(code.target)
        if registered and code.target != SPIRV_TARGET:
            summary.absent.append(absent_kernels(code.target, registered, kernel_names(code.content)))
    return summary


def kpack_archive(path: str) -> tuple[str, str] | None:
    """Return the group and the target of a `.kpack/<group>_<target>.kpack` path, or None for another path."""
    match = _KPACK_PATH.search(path)
    return (match[1], match[2]) if match else None
