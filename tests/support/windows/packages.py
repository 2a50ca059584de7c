"""Gets the Windows packages that the machine needs. Downloads are kept in the tests' cache."""

import subprocess
import sys
import zipfile

import pefile

from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.system.files import link_or_copy, replacing
from rockwheel.system.pip import Index, download_wheel
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.requirements import download_dependencies
from support.runs import REPOSITORY
from support.wheels import make_wheel

PYTHON = "3.10"  # our oldest; from 3.12 on, shutil needs CopyFile2, which Wine 8 lacks
ZIG = "ziglang==0.17.*"
ZIG_LLVM = "22"
_PAGE_SIZE = 4096
_TEST_TOOLS = ["hypothesis", "pefile", "pytest>=8.2", "pytest-xdist>=3.8"]


def build_rockwheel(folder):
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--wheel-dir",
        folder,
        REPOSITORY,
    ]
    subprocess.run(command, check=True)
    (wheel,) = folder.glob("rockwheel-*.whl")
    return wheel


def dependencies_folder(host, wheel, more_packages):
    """Return a folder with the Windows wheels that this wheel and its tests need, and those of `more_packages`."""
    wanted = [*map(str, read_metadata(wheel).requires), *_TEST_TOOLS, *more_packages]

    def fill(folder):
        wishes = make_wheel(wheel.parent, {}, name="wishes", requires=wanted)
        wheels, unmet = download_dependencies(host, wishes, PYTHON, Index())
        assert unmet == []
        folder.mkdir()
        for each in wheels:
            link_or_copy(each, folder / each.name)

    return _kept(host, f"wheels-{fingerprint([PYTHON, wanted])[:10]}", fill)


def zig_folder(host):
    """Return the folder of zig.exe, which has clang and lld inside, and of clang's own headers in lib/include."""

    def fill(folder):
        with zipfile.ZipFile(download_wheel(host, ZIG, PYTHON, "win_amd64", Index())) as archive:
            wanted = ("ziglang/zig.exe", "ziglang/lib/include/")
            archive.extractall(folder, [name for name in archive.namelist() if name.startswith(wanted)])
        _align_sections_to_pages(folder / "ziglang/zig.exe")

    return _kept(host, f"zig-aligned-{fingerprint(ZIG)[:10]}", fill) / "ziglang"


def _align_sections_to_pages(program):
    """Lay the program out as it lies in memory. Wine then maps it, and no longer reads 190 MB at every start."""
    image = pefile.PE(data=program.read_bytes(), fast_load=True)
    contents = [section.get_data() for section in image.sections]
    image.OPTIONAL_HEADER.FileAlignment = _PAGE_SIZE
    for section in image.sections:
        section.PointerToRawData = section.VirtualAddress
    with program.open("wb") as file:
        file.write(image.write()[: image.OPTIONAL_HEADER.SizeOfHeaders])
        for section, content in zip(image.sections, contents, strict=True):
            file.seek(section.VirtualAddress)
            file.write(content)


def _kept(host, name, fill):
    folder = host.cache / "windows-tests" / name
    with host.lock(folder.with_name(f"{name}.lock"), "the Windows packages"):
        if not folder.exists():
            with replacing(folder) as scratch:
                fill(scratch)
    return folder
