"""Takes the code objects out of fat binaries, and files them in one kpack archive for each processor."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from rockwheel import data
from rockwheel.core.targets import processor
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu import kpack
from rockwheel.formats.gpu.bundles import read_bundles
from rockwheel.formats.gpu.kpack_binary import FAT_SECTION, bundle_offsets, section_named
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span
from rockwheel.system.host import cores
from rockwheel.verification.gpu.code import runs_on
from rockwheel.verification.gpu.split_set import serves_every_card

_BLOCK = 1 << 20
_MAX_THREADS = 4  # each holds a bundle's buffers


@dataclass(frozen=True)
class PackedObject:
    """A code object, as a zstd frame in a scratch file."""

    file: Path
    start: int
    packed_size: int
    size: int
    digest: bytes
    """Of the original."""


Bundle = Mapping[str, PackedObject]
"""By target."""


def extract_bundles(binary: Path) -> list[Bundle]:
    """The bundle of each wrapper. The frames go into files beside the binary."""
    with binary.open("rb") as file:
        image = Image(file)
        fat = section_named(image, FAT_SECTION)
        assert fat
        offsets = bundle_offsets(image, fat)
    threads = min(cores(), _MAX_THREADS)
    distinct = sorted(set(offsets))

    def extract(share: int) -> dict[int, Bundle]:
        frames = binary.with_name(f"{binary.name}.frames{share}")
        found: dict[int, Bundle] = {}
        with binary.open("rb") as source, frames.open("wb") as out:
            section = Span(source, fat.stored.start, fat.stored.size)
            for offset in distinct[share::threads]:
                reader = read_bundles(section.part(offset))
                bundle = next(reader, None)
                if bundle is None or bundle.offset:
                    raise FormatError("one of its wrappers does not point at the start of a bundle")
                found[offset] = {code.target: _pack(code.content, frames, out) for code in bundle.objects}
        return found

    with ThreadPoolExecutor(threads) as pool:
        bundles = {offset: it for share in pool.map(extract, range(threads)) for offset, it in share.items()}
    return [bundles[offset] for offset in offsets]


def _pack(code: Span, frames: Path, out: IO[bytes]) -> PackedObject:
    start = out.tell()
    kpack.write_frame(code, out)
    digest = _digest(block for _, block in code.blocks(_BLOCK))
    return PackedObject(frames, start, out.tell() - start, code.size, digest)


def processors(bundles: Sequence[Bundle]) -> list[str]:
    """Those that get an archive: each that is named, and each that generic code serves as fully as those."""
    shapes = Counter(frozenset(bundle) for bundle in bundles)
    codes = {processor(code) for shape in shapes for code in shape}
    if "amdgcnspirv" in codes:
        raise FormatError("it has SPIR-V code, which HIP does not take from a kpack archive")

    def served(name: str) -> int:
        return sum(count for shape, count in shapes.items() if any(runs_on(code, name) for code in shape))

    named = {code for code in codes if not code.endswith("-generic")}
    enough = max(map(served, named), default=1)
    known = data.target_table().targets
    if unknown := [code for code in codes - named if not any(runs_on(code, name) for name in known)]:
        raise FormatError(f"rockwheel does not know which processors run {min(unknown)}")
    return sorted(named | {name for name in known if served(name) >= enough})


def _features(target: str) -> frozenset[str]:
    return frozenset(target.split(":")[1:])


def archive_contents(name: str, bundles: Mapping[str, Bundle]) -> dict[str, dict[str, PackedObject]]:
    """For each key, the object that HIP would take from the fat binary, under every target a card may ask for.

    The loader stops at the first target that the archive lists, so each must have every key that it can.
    Features cannot go into a file name on Windows, but the loader also opens the bare processor's archive.
    """
    codes = {code for bundle in bundles.values() for code in bundle if runs_on(code, name)}
    variants = set(map(_features, codes))
    merged = (one | other for one, other in combinations(variants, 2))
    variants |= {each for each in merged if len({feature[:-1] for feature in each}) == len(each)}
    contents: dict[str, dict[str, PackedObject]] = {}
    for features in sorted(variants, key=sorted):
        target = ":".join([name, *sorted(features)])
        fitting = [code for code in codes if serves_every_card(code, target)]
        fitting.sort(key=lambda code: (processor(code) != name, -len(_features(code)), code))
        for key, bundle in bundles.items():
            if best := next((code for code in fitting if code in bundle), None):
                contents.setdefault(key, {})[target] = bundle[best]
    return contents


def write_archive(path: Path, group: str, name: str, contents: Mapping[str, Bundle]) -> None:
    """Writes it, then reads each object back and compares it with the original."""
    objects = list(dict.fromkeys(packed for entries in contents.values() for packed in entries.values()))
    entries = {packed: kpack.Entry(ordinal, packed.size) for ordinal, packed in enumerate(objects)}
    toc = {key: {target: entries[it] for target, it in bundle.items()} for key, bundle in contents.items()}
    with ExitStack() as stack:
        files = {file: stack.enter_context(file.open("rb")) for file in {it.file for it in objects}}
        out = stack.enter_context(path.open("w+b"))
        kpack.write_archive(
            out, group, name, toc, [Span(files[it.file], it.start, it.packed_size) for it in objects]
        )
        archive = kpack.read_archive(out)
        if archive.toc != toc or any(_digest(archive.blocks(entries[it])) != it.digest for it in objects):
            raise FormatError(f"its code for {name} did not read back as it was written")


def _digest(blocks: Iterable[bytes]) -> bytes:
    digest = xxh3_128()
    for block in blocks:
        digest.update(block)
    return digest.digest()
