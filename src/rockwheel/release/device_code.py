"""Takes the code objects out of fat binaries, and files them in one kpack archive for each processor."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from rockwheel import data
from rockwheel.core.targets import processor
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu import kpack
from rockwheel.formats.gpu.bundles import read_bundles
from rockwheel.formats.gpu.code_objects import SPIRV_TARGET
from rockwheel.formats.gpu.kpack_binary import FAT_SECTION, bundle_offsets, section_named
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span
from rockwheel.system.host import cores
from rockwheel.verification.gpu.code import runs_on
from rockwheel.verification.gpu.split_set import serves_every_card

_BLOCK = 1 << 20
_MAX_THREADS = 4  # Each thread holds one bundle's buffers in memory.


@dataclass(frozen=True)
class PackedObject:
    """A code object that has been compressed into a zstd frame in a scratch file."""

    file: Path
    start: int
    packed_size: int
    original_size: int
    original_digest: bytes


Bundle = Mapping[str, PackedObject]
"""A bundle maps each target to one source file's code for it."""


def extract_bundles(binary: Path) -> list[Bundle]:
    """Return the bundle of each wrapper of a fat binary. The frames go into scratch files beside the binary."""
    with binary.open("rb") as file:
        image = Image(file)
        fat = section_named(image, FAT_SECTION)
        assert fat
        offsets = bundle_offsets(image, fat)
    threads = min(cores(), _MAX_THREADS)
    distinct_offsets = sorted(set(offsets))
    shares = [distinct_offsets[thread::threads] for thread in range(threads)]
    frame_files = [binary.with_name(f"{binary.name}.frames{thread}") for thread in range(threads)]
    bundles: dict[int, Bundle] = {}
    with ThreadPoolExecutor(threads) as pool:
        for extracted in pool.map(partial(_extract_share, binary, fat.stored), shares, frame_files):
            bundles |= extracted
    return [bundles[offset] for offset in offsets]


def _extract_share(binary: Path, fat: Span, offsets: Sequence[int], frame_file: Path) -> dict[int, Bundle]:
    """Compress the bundles at these offsets of the fat section into one file, and return them by offset."""
    bundles: dict[int, Bundle] = {}
    with binary.open("rb") as source, frame_file.open("wb") as frames:
        section = Span(source, fat.start, fat.size)  # Each thread needs a file position of its own.
        for offset in offsets:
            reader = read_bundles(section.part(offset))  # The objects can be read only while this lives.
            bundle = next(reader, None)
            if bundle is None or bundle.offset != 0:
                raise FormatError("one of its wrappers does not point at the start of a bundle")
            bundles[offset] = {
                code.target: _pack(code.content, frame_file, frames) for code in bundle.objects
            }
    return bundles


def _pack(code: Span, frame_file: Path, frames: IO[bytes]) -> PackedObject:
    """Append a code object to `frames`, which is the open `frame_file`."""
    start = frames.tell()
    kpack.write_frame(code, frames)
    digest = _digest(block for _, block in code.blocks(_BLOCK))
    return PackedObject(frame_file, start, frames.tell() - start, code.size, digest)


def processors(bundles: Sequence[Bundle]) -> list[str]:
    """Return the processors that get an archive.

    Each processor that a bundle names gets one. Generic code, such as `gfx11-generic`, runs on others too.
    One of those gets an archive only if it can run at least as many bundles as each named processor can.
    """
    bundle_counts = Counter(frozenset(bundle) for bundle in bundles)
    compiled_for = {processor(target) for targets in bundle_counts for target in targets}
    if SPIRV_TARGET in compiled_for:
        raise FormatError("it has SPIR-V code, which HIP does not take from a kpack archive")
    generic = {name for name in compiled_for if name.endswith("-generic")}
    named = compiled_for - generic
    known = data.target_table().targets
    for generic_name in sorted(generic):
        if not any(runs_on(generic_name, name) for name in known):
            raise FormatError(f"rockwheel does not know which processors run {generic_name}")

    def count_bundles_that_run_on(name: str) -> int:
        total = 0
        for targets, count in bundle_counts.items():
            if any(runs_on(target, name) for target in targets):
                total += count
        return total

    needed_count = max(map(count_bundles_that_run_on, named), default=1)
    return sorted(named | {name for name in known if count_bundles_that_run_on(name) >= needed_count})


def archive_contents(
    processor_name: str, bundles: Mapping[str, Bundle]
) -> dict[str, dict[str, PackedObject]]:
    """Return what one processor's archive holds: for each key and target, the object that HIP would choose.

    A Windows file name cannot hold `gfx90a:xnack+`, so one archive lists every setting of the features. The
    loader stops at the first target that the archive lists, so each target must have every key that it can.
    """
    labels = {label for bundle in bundles.values() for label in bundle if runs_on(label, processor_name)}
    # HIP prefers the processor's own code to generic code, and then the label with more features.
    best_first = sorted(
        labels, key=lambda label: (processor(label) != processor_name, -len(_features(label)), label)
    )
    contents: dict[str, dict[str, PackedObject]] = {}
    for features in _feature_settings(labels):
        target = ":".join([processor_name, *features])
        usable_labels = [label for label in best_first if serves_every_card(label, target)]
        for key, bundle in bundles.items():
            best_label = next((label for label in usable_labels if label in bundle), None)
            if best_label:
                contents.setdefault(key, {})[target] = bundle[best_label]
    return contents


def _features(target: str) -> frozenset[str]:
    """Return the features of a target: `xnack+` for `gfx90a:xnack+`."""
    return frozenset(target.split(":")[1:])


def _feature_settings(labels: Iterable[str]) -> list[list[str]]:
    """Return each label's features, and each union of two that does not turn a feature both on and off."""
    settings = {_features(label) for label in labels}
    for first, second in combinations(list(settings), 2):
        union = first | second
        names = {feature.rstrip("+-") for feature in union}
        if len(names) == len(union):
            settings.add(union)
    return sorted(sorted(features) for features in settings)


def write_archive(path: Path, group: str, processor_name: str, contents: Mapping[str, Bundle]) -> None:
    """Write an archive, then read each object back and compare it with the original."""
    entries: dict[PackedObject, kpack.Entry] = {}
    toc: dict[str, dict[str, kpack.Entry]] = {}
    for key, bundle in contents.items():
        toc[key] = {}
        for target, packed in bundle.items():
            # An object that serves several targets is stored once.
            toc[key][target] = entries.setdefault(packed, kpack.Entry(len(entries), packed.original_size))
    with ExitStack() as stack:
        frame_files = {
            file: stack.enter_context(file.open("rb")) for file in {packed.file for packed in entries}
        }
        frames = [Span(frame_files[packed.file], packed.start, packed.packed_size) for packed in entries]
        archive_file = stack.enter_context(path.open("w+b"))
        kpack.write_archive(archive_file, group, processor_name, toc, frames)
        archive = kpack.read_archive(archive_file)
        is_intact = archive.toc == toc and all(
            _digest(archive.blocks(entry)) == packed.original_digest for packed, entry in entries.items()
        )
        if not is_intact:
            raise FormatError(f"its code for {processor_name} did not read back as it was written")


def _digest(blocks: Iterable[bytes]) -> bytes:
    digest = xxh3_128()
    for block in blocks:
        digest.update(block)
    return digest.digest()
