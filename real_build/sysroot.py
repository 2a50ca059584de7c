"""An open substitute for Visual Studio's and the Windows SDK's files, in the layout of --winsysroot."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from real_build.debian import Debian
from real_build.folders import HERE, assemble, copy, run, stamp_of
from real_build.headers import c_headers, cxx_headers
from real_build.linker import Linker
from rockwheel.system.host import Host
from rockwheel.toolchain.conda import conda_prefix
from rockwheel.toolchain.llvm import find_llvm
from rockwheel.toolchain.python import find_python

_TOOLS = "VC/Tools/MSVC/14.44.0"
_KIT = "Windows Kits/10/{}/10.0.0.0"
LIBRARIES = f"{_TOOLS}/lib/x64"
REDIST = "VC/Redist/MSVC/14.44.0"
_OPENMP = "libomp140.x86_64.dll"
_SYSTEM_LIBRARIES = (
    "advapi32 bcrypt comdlg32 dbghelp gdi32 kernel32 ole32 oleaut32 psapi shell32 shlwapi synchronization "
    "iphlpapi user32 userenv uuid winspool ws2_32"
)
_LIBCXX_SOURCES = ("*.cpp", "ryu/*.cpp", "filesystem/*.cpp", "support/win32/*.cpp")
_IN_STARTUP_CODE = ("new", "int128_builtins", "compiler_rt_shims")


def includes(sysroot: Path) -> list[Path]:
    return [sysroot / _TOOLS / "include", sysroot / _KIT.format("Include") / "ucrt"]


def assemble_sysroot(host: Host, debian: Debian, sysroot: Path) -> None:
    llvm = find_llvm(host).bin
    openmp = conda_prefix(host, "openmp", ["llvm-openmp"], for_windows=True) / "Library"
    cxx, c = includes(sysroot)
    rules = [HERE / "headers.py", HERE / "runtime/include"]
    assemble(c, rules, lambda into: c_headers(debian, openmp / "include/omp.h", into))
    assemble(cxx, rules, lambda into: cxx_headers(debian, into))
    libcxx = assemble(
        sysroot.with_name("libc++"), rules, lambda into: _compile_libcxx(debian, Linker(llvm, [cxx, c], into))
    )

    def libraries(into: Path) -> None:
        with TemporaryDirectory() as scratch:
            linker = Linker(llvm, [cxx, c], Path(scratch))
            _c_runtime(debian, linker, find_python(host, None).executable.parent, into)
            names = _exports(llvm, openmp / "bin/libomp.dll", "__kmpc_|k?omp_|kmp_")
            copy(linker.import_library(_OPENMP, names), into / "libomp.lib")
            objects = sorted(libcxx.glob("*.obj"))
            runtime = [f"/libpath:{into}", "msvcrt.lib", "/nodefaultlib:c++.lib"]
            linker.dll(into / "c++.dll", into / "c++.lib", *objects, *runtime)

    sources = [Path(__file__), HERE / "linker.py", HERE / "runtime", stamp_of(libcxx)]
    built = assemble(sysroot / LIBRARIES, sources, libraries)

    def redistributables(into: Path) -> None:
        copy(openmp / "bin/libomp.dll", into / "debug_nonredist/x64/Microsoft.VC143.OpenMP.LLVM" / _OPENMP)
        copy(built / "c++.dll", into / "x64/c++.dll")

    assemble(sysroot / REDIST, [stamp_of(built)], redistributables)
    for folder in ("ucrt", "um"):
        (sysroot / _KIT.format("Lib") / folder / "x64").mkdir(parents=True, exist_ok=True)
    for folder in ("shared", "um"):
        (sysroot / _KIT.format("Include") / folder).mkdir(exist_ok=True)


def _exports(llvm: Path, dll: Path, pattern: str) -> list[str]:
    names = re.findall(r"Name: (\S+)", run(llvm / "llvm-readobj", "--coff-exports", dll))
    return [name for name in names if re.search(pattern, name)]


def _c_runtime(debian: Debian, linker: Linker, python: Path, into: Path) -> None:
    """Microsoft's own runtime DLLs come with Python; only their import libraries and start-up code are made."""
    mingw = debian.unpack("trixie", ["mingw-w64-x86-64-dev"], linker.scratch) / "usr/x86_64-w64-mingw32/lib"
    for name in (*_SYSTEM_LIBRARIES.split(), "mingwex"):
        copy(mingw / f"lib{name}.a", into / f"{name}.lib")
    # Linked after msvcrt.lib, so that its private API set does not shadow vcruntime140.
    copy(mingw / "libucrt.a", into / "oldnames.lib")
    imports = {
        "vcruntime140.dll": _exports(linker.llvm, python / "vcruntime140.dll", "."),
        "msvcp140.dll": _exports(linker.llvm, python / "msvcp140.dll", "__ExceptionPtr|_new_handler"),
        "ntdll.dll": ["__chkstk"],
    }
    objects = linker.compile(sorted(HERE.glob("runtime/*.cpp")), "/std:c++17")
    linker.archive(into / "msvcrt.lib", *objects, *(linker.import_library(*row) for row in imports.items()))


def _compile_libcxx(debian: Debian, linker: Linker) -> None:
    with TemporaryDirectory() as scratch:
        tree = debian.unpack_source("llvm-toolchain-22", Path(scratch), "*/libcxx/src", "*/libc/*")
        sources = [path for pattern in _LIBCXX_SOURCES for path in (tree / "libcxx/src").glob(pattern)]
        linker.compile(
            (path for path in sources if path.stem not in _IN_STARTUP_CODE),
            "/clang:-std=c++23",
            "-D_LIBCPP_BUILDING_LIBRARY",
            "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES",
            "-DLIBC_NAMESPACE=__llvm_libc_common_utils",
            f"-I{tree}/libcxx/src",
            f"-I{tree}/libc",
        )
