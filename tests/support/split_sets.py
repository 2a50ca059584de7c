"""Makes fat wheels to split, and reads the result with code that shares nothing with the product."""

import posixpath
import struct
from itertools import combinations
from pathlib import Path

import msgpack
import pefile
import zstandard

from support.binaries import BASE, bundle_of, code_object, dll
from support.runs import members
from support.wheels import make_wheel, rocm_init

FAT_ADDRESS = 0x3000
BINARY = "torch/lib/torch_hip.dll"
IMAGES = "torch/lib/aotriton.images"
VERSION = "2.14.0+rocm7.14.0rc1"


def code(target, source):
    return code_object(target, f"source {source}".encode())


def plain_bundle(objects):
    entries = {f"hipv4-amdgcn-amd-amdhsa--{target}": content for target, content in objects.items()}
    return bundle_of(entries)


def link_bundles(bundles, sections=None, **more):
    """Return a DLL with these bundles, which lie in the opposite order to their wrappers."""
    fat, wrappers = bytearray(), b""
    for bundle in reversed(bundles):
        wrappers = struct.pack("<4sIQ8x", b"FPIH", 1, BASE + FAT_ADDRESS + len(fat)) + wrappers
        fat += bundle + bytes(-len(bundle) % 4096)
    return dll(sections={".hip_fat": fat, ".hipFatB": wrappers, **(sections or {})}, **more)


def fat_dll(*sources, pack=bytes, **more):
    """Return a DLL with GPU code. Each source file is given as its targets, with spaces between."""
    objects = (
        {target: code(target, number) for target in targets.split()} for number, targets in enumerate(sources)
    )
    return link_bundles([pack(plain_bundle(by_target)) for by_target in objects], **more)


def fat_torch(folder, files=None, *, version=VERSION, sdk="7.14.0rc1", **more):
    both = "gfx1100 gfx1201"
    contents = {
        "torch/__init__.py": "",
        "torch/version.py": f"__version__ = '{version}'\n",
        "torch/_rocm_init.py": rocm_init("amdhip64", version=sdk),
        BINARY: fat_dll(both, both, both),
        "torch/lib/c10_hip.dll": fat_dll(both),
        "torch/lib/aotriton_v2.dll": dll(),
        f"{IMAGES}/amd-gfx110x/flash/a.aks2": "for gfx110x",
        f"{IMAGES}/amd-gfx120x/flash/＊.aks2": "for gfx120x",  # noqa: RUF001 - aotriton's names have it
    }
    contents = {name: content for name, content in (contents | (files or {})).items() if content is not None}
    return make_wheel(
        folder, contents, name="torch", version=version, requires=[f"rocm[libraries]=={sdk}"], **more
    )


def rewrite(wheel: Path, change):
    """Let `change` edit the members, and write RECORD anew, so that only the split checks can object."""
    files = {name: content for name, content in members(wheel).items() if not name.endswith("/RECORD")}
    change(files)
    name, version, tag = wheel.stem.split("-", 2)
    make_wheel(wheel.parent, files, name=name, version=version, tag=tag)


def installed(wheels):
    return {name: content for wheel in wheels for name, content in members(wheel).items()}


def load(files, binary, *cards):
    """Return the code that HIP gets for each wrapper. The first archive that lists a target must have the key."""
    image = pefile.PE(data=files[binary], fast_load=True)
    (section,) = (section for section in image.sections if section.Name == b".hipFatB")
    found = []
    for magic, _, pointer, number in struct.iter_unpack(
        "<4sIQQ", section.get_data()[: section.Misc_VirtualSize]
    ):
        assert magic == b"HIPK"
        unpacker = msgpack.Unpacker()
        unpacker.feed(image.get_data(pointer - image.OPTIONAL_HEADER.ImageBase, 512))
        marker = unpacker.unpack()
        (pattern,) = marker["kpack_search_paths"]
        pattern = posixpath.normpath(f"{posixpath.dirname(binary)}/{pattern}")
        found.append(_look_up(files, pattern, f"{marker['kernel_name']}#{number}", cards))
    return found


def _look_up(files, pattern, key, cards):
    targets = [
        ":".join([name, *subset])
        for name, *features in (card.split(":") for card in cards)
        for size in range(len(features), -1, -1)
        for subset in combinations(features, size)
    ]
    archives = [files[path] for target in targets if (path := pattern.replace("@GFXARCH@", target)) in files]
    for target in targets:
        for archive in archives:
            index = table_of_contents(archive)
            if target in index["gfx_arches"]:
                entry = index["toc"].get(key, {}).get(target)
                return entry and zstandard.decompress(frames(archive)[entry["ordinal"]])
    return None


def table_of_contents(archive):
    return msgpack.unpackb(archive[struct.unpack_from("<Q", archive, 8)[0] :])


def frames(archive):
    offset, found = 68, []
    for _ in range(struct.unpack_from("<I", archive, 64)[0]):
        (size,) = struct.unpack_from("<I", archive, offset)
        found.append(archive[offset + 4 : offset + 4 + size])
        offset += 4 + size
    return found
