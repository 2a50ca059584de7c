"""What real PyTorch asks of a cross toolchain, asked by small CMake projects."""

import os
import subprocess
import sys

import pytest

from rockwheel.toolchain.discover import discover, discover_sdk
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.sysroot import with_winsysroot
from support.wheels import write_tree

KIT = "Windows Kits/10"
STANDARD = "Kernel32 User32 Gdi32 WinSpool shell32 Ole32 OleAut32 Uuid ComDlg32 AdvAPI32 oldnames"
LIBRARIES = [f"{name}.Lib" for name in STANDARD.split()]
NUMPY = {
    "numpy/__init__.py": "__version__ = '2.0'\ndef get_include(): return __path__[0] + '/include'\n",
    "numpy/include/numpy/_numpyconfig.h": (
        "#define NPY_HAVE_ENDIAN_H 1\n#define NPY_SIZEOF_LONG 8\n#define NPY_SIZEOF_LONGLONG 8\n"
        "#define NPY_SIZEOF_LONGDOUBLE 16\n#define NPY_SIZEOF_WCHAR_T 4\n"
    ),
}


@pytest.fixture
def cmake(host, stubs, llvm, tmp_path):
    """Builds a project against a sysroot that is spelled as a copy from Windows would be."""
    root = write_tree(
        tmp_path / "sysroot",
        {
            "VC/Tools/MSVC/14.44.0/include/start.c": "int main(void); int mainCRTStartup(void) { return main(); }",
            f"{KIT}/Include/10.0.1/um/Windows.h": '#include "DriverSpecs.h"\n',
            f"{KIT}/Include/10.0.1/shared/driverspecs.h": "#define ANSWER 42\n",
            f"{KIT}/Include/10.0.1/ucrt/stdio.h": "",
            f"{KIT}/Lib/10.0.1/ucrt/x64/empty.c": "int in_kernel32(void) { return 0; }",
            f"{KIT}/Lib/10.0.1/um/x64/readme": "",
            "VC/Tools/MSVC/14.44.0/lib/x64/readme": "",
        },
    )
    for source, libraries in {"start.c": ["msvcrt.lib"], "empty.c": LIBRARIES}.items():
        flags = ["--target=x86_64-pc-windows-msvc", "/c", "/Zl", "/Fox.obj", "--", next(root.rglob(source))]
        subprocess.run([llvm / "clang-cl", *flags], cwd=tmp_path, check=True)
        subprocess.run([llvm / "llvm-lib", "x.obj", "/out:x.lib"], cwd=tmp_path, check=True)
        write_tree(
            root / KIT / "Lib/10.0.1/um/x64", dict.fromkeys(libraries, (tmp_path / "x.lib").read_bytes())
        )
    cross, python = with_winsysroot(host, root), find_python(host, None)
    toolchain = discover(cross, python, discover_sdk(cross, python, stubs.site))

    def run(text, files, *flags):
        head = "cmake_minimum_required(VERSION 3.27)\nproject(probe C)\n"
        tree = write_tree(tmp_path / "tree", {"CMakeLists.txt": head + text, **files})
        env = {**toolchain.environment, "PATH": os.pathsep.join(toolchain.path), "PYTHONPATH": str(tree)}
        settings = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release"]
        said = ""
        for words in (["-S", tree, "-B", "build", *settings, *flags], ["--build", "build"]):
            done = subprocess.run(["cmake", *words], cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            said += done.stdout
        return said

    return run


def test_a_link_probe_fails_for_a_function_that_does_not_exist(cmake):
    probes = "".join(f"check_function_exists({name} HAS_{name})\n" for name in ("in_kernel32", "mmap"))
    lookups = 'find_path(UNIX_H unistd.h)\nmessage(STATUS "${UNIX_H}")\n'
    said = cmake(f"include(CheckFunctionExists)\n{probes}{lookups}", {})
    assert "in_kernel32 - found" in said
    assert "mmap - not found" in said
    assert "UNIX_H-NOTFOUND" in said


def test_headers_and_libraries_are_found_in_any_letter_case(cmake, tmp_path):
    source = (
        "#include <windows.h>\nint in_kernel32(void);\nint main(void) { return ANSWER + in_kernel32(); }\n"
    )
    cmake("add_executable(probe main.c)\n", {"main.c": source})
    assert (tmp_path / "build/probe.exe").read_bytes()[:2] == b"MZ"


def test_find_python_gives_the_windows_python_with_its_components_and_numpy(cmake):
    project = """
find_package(Python COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module NumPy)
message(STATUS "found ${Python_Interpreter_FOUND} ${Python_Development.Module_FOUND} ${Python_NumPy_FOUND}")
add_library(sizes OBJECT sizes.c)
target_include_directories(sizes PRIVATE ${PYTHON_INCLUDE_DIR})
target_link_libraries(sizes PRIVATE Python::NumPy)
"""
    source = """
#include <patchlevel.h>
#include <numpy/_numpyconfig.h>
#ifdef NPY_HAVE_ENDIAN_H
#error
#endif
_Static_assert(PY_MAJOR_VERSION == 3 && NPY_SIZEOF_LONG == sizeof(long) && NPY_SIZEOF_LONGLONG == 8, "");
_Static_assert(NPY_SIZEOF_LONGDOUBLE == sizeof(long double) && NPY_SIZEOF_WCHAR_T == sizeof(L'a'), "");
"""
    files = {"sizes.c": source, "host/patchlevel.h": "#error the host's Python\n", **NUMPY}
    hints = [f"-DPython_EXECUTABLE={sys.executable}", "-DPYTHON_INCLUDE_DIR:STRING=host"]
    assert "found TRUE TRUE TRUE" in cmake(project, files, *hints)
