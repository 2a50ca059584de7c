"""A shipped DLL counts only if Windows searches its folder when the import gets there."""

import io

import pefile
import pytest

from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import read_linkage
from support.binaries import dll
from support.wheels import summary

ADD = "os.add_dll_directory(here / '../demo.libs')\n"
IMPORT = "from . import _C\n"
HIDDEN = ["error missing-dll b.dll"]


def package(flags=None, code=ADD + IMPORT, imports=("a.dll",)):
    """Return an extension that imports a.dll, which has these flags and imports its neighbour b.dll."""
    return {
        "demo/__init__.py": code,
        "demo/_C.pyd": dll({name: ["f"] for name in imports}, ["PyInit__C"]),
        "demo.libs/a.dll": dll({"b.dll": ["f"], "kernel32.dll": ["Sleep"]}, ["f"], load_flags=flags),
        "demo.libs/b.dll": dll(exports=["f"]),
    }


@pytest.mark.parametrize("machine", ["x64", "x86"])
def test_the_flags_are_read_as_pefile_reads_them(machine):
    content = dll(machine=machine, load_flags=0x2000)
    config = pefile.PE(data=content).DIRECTORY_ENTRY_LOAD_CONFIG.struct
    by_pefile = getattr(config, "DependentLoadFlags", None) or config.Reserved1
    assert read_linkage(Image(io.BytesIO(content))).dependent_load_flags == by_pefile == 0x2000


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(0, []), (0x2000, HIDDEN), (0x800, HIDDEN), (0xA00, HIDDEN), (0x900, []), (0xC00, []), (0x1000, [])],
)
def test_dependent_load_flags_decide_which_folders_are_searched(verify, flags, expected):
    """delvewheel#49."""
    report = verify(package(flags))
    assert summary(report) == expected
    assert all(f"/DEPENDENTLOADFLAG:{flags:#x}" in finding.message for finding in report.findings)


def test_the_default_folders_do_not_include_the_extensions_own(verify):
    files = {"demo/_C.pyd": dll({"b.dll": ["f"]}, load_flags=0x1000), "demo/b.dll": dll(exports=["f"])}
    assert summary(verify(files)) == HIDDEN


def test_a_dll_that_is_loaded_already_needs_no_search(verify):
    assert summary(verify(package(0x2000, ADD + "ctypes.WinDLL(libs / 'b.dll')\n" + IMPORT))) == []
    assert summary(verify(package(0x2000, imports=("a.dll", "b.dll")))) == ["warning missing-dll b.dll"]


def test_only_the_standard_search_reads_path(verify):
    code = ADD + "os.environ['PATH'] += ';' + libs\n" + IMPORT
    assert summary(verify(package(0x2000, code))) == []
    assert summary(verify(package(0x800, code))) == HIDDEN


def test_a_folder_that_is_added_after_the_import_is_too_late(verify):
    assert summary(verify(package(code=IMPORT + ADD))) == ["error missing-dll a.dll"]
    through_a_module = package(code="from .api import run\n" + ADD) | {"demo/api.py": IMPORT}
    assert summary(verify(through_a_module)) == ["error missing-dll a.dll"]
    assert summary(verify(through_a_module | {"demo/api.py": ADD + IMPORT})) == []


def test_the_folder_of_an_extension_is_searched_only_for_that_extension(verify):
    files = {
        "demo/a/_x.pyd": dll({"b.dll": ["f"]}),
        "demo/b/_y.pyd": dll(),
        "demo/b/b.dll": dll(exports=["f"]),
    }
    assert summary(verify(files)) == HIDDEN
    assert summary(verify(files | {"demo/__init__.py": "os.add_dll_directory(here / 'b')"})) == []
    assert summary(verify(files | {"demo/b/_y.pyd": dll({"b.dll": ["f"]})})) == []
