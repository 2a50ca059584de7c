"""Assembles an SDK: ROCm's real headers and device bitcode, with CMake packages and DLLs that are stubs."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from real_build.debian import Debian
from real_build.folders import HERE, assemble, copy, files_in, run, write
from real_build.linker import Linker
from rockwheel.sample.stubs import find_stubs
from rockwheel.system.host import Host
from rockwheel.toolchain.llvm import find_llvm

_HEADER_PACKAGES = (
    "amdhip64 hipblas hipblas-common hipblaslt hipcub hipfft hiprand hipsolver hipsparse miopen rocblas "
    "rocm-core rocprim rocrand rocsolver rocsparse rocthrust"
)
_HEADER_ONLY = {
    "amd_comgr": "amd_comgr",
    "hipcub": "hip::hipcub",
    "rocprim": "roc::rocprim",
    "rocrand": "roc::rocrand",
    "rocthrust": "roc::rocthrust",
}
_BEHAVIOUR = {
    "__hipRegisterFatBinary": "keep_fat_binary",
    "__hip.*|hip(Get|PeekAt)LastError": "succeed",
    "hipGetDeviceCount": "count_devices",
    ".*GetError(String|Name)": "describe",
    ".*": "fail",
}
# Compiled code calls these, and no header declares them.
_REGISTRATION = "RegisterFatBinary UnregisterFatBinary RegisterFunction RegisterVar RegisterManagedVar"
# The C++ functions that PyTorch calls, as libc++ makes their names.
_HIPBLASLT_EXTENSIONS = (
    "?getAllAlgos@hipblaslt_ext@@YA?AW4hipblasStatus_t@@PEAXW4GemmType@1@W4hipblasOperation_t@@2W4hipDataType@@333"
    "W4hipblasComputeType_t@@AEAV?$vector@U_hipblasLtMatmulHeuristicResult_t@@V?$allocator@"
    "U_hipblasLtMatmulHeuristicResult_t@@@__1@std@@@__1@std@@@Z",
    "?getIndexFromAlgo@hipblaslt_ext@@YAHAEAU_hipblasLtMatmulAlgo_t@@@Z",
    "?matmulIsAlgoSupported@hipblaslt_ext@@YA?AW4hipblasStatus_t@@PEAXPEAUhipblasLtMatmulDescOpaque_t@@PEBX"
    "PEAUhipblasLtMatrixLayoutOpaque_t@@3233AEAU_hipblasLtMatmulAlgo_t@@AEA_K@Z",
)


@dataclass(frozen=True)
class _Library:
    dll: str
    """This is the `*` of its folder `_rocm_sdk_*/bin`, a slash, and its name in the real SDK."""
    package: str
    target: str
    functions: str
    """This pattern matches the names of its functions in the headers."""

    @property
    def file(self) -> str:
        return f"{self.target.rpartition(':')[2]}.lib"


_LIBRARIES = (
    _Library("core/amdhip64_7.dll", "hip", "hip::amdhip64", r"_*hip[A-Z]\w+"),
    _Library("core/hiprtc0702.dll", "hiprtc", "hiprtc::hiprtc", r"hiprtc\w+"),
    _Library("libraries/rocblas.dll", "rocblas", "roc::rocblas", r"rocblas_\w+"),
    _Library("libraries/hipblas.dll", "hipblas", "roc::hipblas", r"hipblas(?!Lt)[A-Z]\w+"),
    _Library(
        "libraries/libhipblaslt.dll", "hipblaslt", "roc::hipblaslt", r"hipblasLt\w+|.*@hipblaslt_ext@.*"
    ),
    _Library("libraries/hipfft.dll", "hipfft", "hip::hipfft", r"hipfft[A-Z]\w+"),
    _Library("libraries/hiprand.dll", "hiprand", "hip::hiprand", r"hiprand[A-Z]\w+"),
    _Library("libraries/hipsolver.dll", "hipsolver", "roc::hipsolver", r"hipsolver[A-Z]\w+"),
    _Library("libraries/hipsparse.dll", "hipsparse", "roc::hipsparse", r"hipsparse[A-Z]\w+"),
    _Library("libraries/MIOpen.dll", "miopen", "MIOpen", r"miopen[A-Z]\w+"),
)
_PACKAGE = """\
if(NOT TARGET {target})
  get_filename_component(_root "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
  add_library({target} INTERFACE IMPORTED)
  target_include_directories({target} INTERFACE "${{_root}}/include")
  target_link_libraries({target} INTERFACE {library})
endif()
"""
# Extensions expect these of AMD's packages too.
_MORE_OF_A_PACKAGE = {
    "hip": """\
set(hip_VERSION @VERSION@)
if(NOT TARGET hip::host)
  add_library(hip::host INTERFACE IMPORTED)
  target_compile_definitions(hip::host INTERFACE __HIP_PLATFORM_AMD__=1)
  target_link_libraries(hip::host INTERFACE hip::amdhip64)
  add_library(hip::device INTERFACE IMPORTED)
  target_link_libraries(hip::device INTERFACE hip::host)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE _architectures)
  foreach(_option "SHELL:-x hip" ${_architectures})
    target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${_option}>")
  endforeach()
endif()
""",
    "hip-lang": "set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)\n",
}


# Host code converts half-precision numbers by calling these two functions of clang's runtime library.
_HALF_CONVERSIONS = """\
__attribute__((target("f16c"))) _Float16 __truncsfhf2(float value) { return (_Float16)value; }
__attribute__((target("f16c"))) float __extendhfsf2(_Float16 value) { return value; }
"""
_BUILTINS = "lib/llvm/lib/clang/22/lib/windows/clang_rt.builtins-x86_64.lib"


def assemble_sdk(host: Host, debian: Debian, site: Path) -> None:
    stubs = find_stubs(host).site
    inputs = [Path(__file__), HERE / "sdk", HERE / "linker.py", stubs / "rocm_sdk"]
    assemble(site, inputs, lambda into: _fill(debian, find_llvm(host).bin, stubs, into))


def _fill(debian: Debian, llvm: Path, stubs: Path, site: Path) -> None:
    """Write the SDK. The sample's stubs give its Python packages, and the DLLs that PyTorch never calls."""
    for path in stubs.iterdir():
        if path.name != "_rocm_sdk_devel":
            copy(path, site / path.name)
    for dll in site.glob("_rocm_sdk_core/bin/hiprtc*.dll"):
        dll.unlink()
    root = site / "_rocm_sdk_devel"
    for name in ("__init__.py", "bin/README.txt"):
        write(root / name, "")
    with TemporaryDirectory() as folder:
        names = ["rocm-device-libs-22", *(f"lib{name}-dev" for name in _HEADER_PACKAGES.split())]
        usr = debian.unpack("experimental", names, Path(folder)) / "usr"
        copy(usr / "include", root / "include")
        copy(HERE / "sdk/include", root / "include")
        _bitcode(llvm, usr / "lib/llvm-22/lib/clang/22/amdgcn/bitcode", root / "lib/llvm/amdgcn/bitcode")
        linker = Linker(llvm, [], Path(folder))
        _libraries(linker, site, root)
        write(Path(folder, "half.c"), _HALF_CONVERSIONS)
        (root / _BUILTINS).parent.mkdir(parents=True)
        linker.archive(root / _BUILTINS, *linker.compile([Path(folder, "half.c")]))
    copy(HERE / "sdk/FindHIP.cmake", root / "lib/cmake/hip/FindHIP.cmake")
    _set_version(site, root)


def _bitcode(llvm: Path, source: Path, into: Path) -> None:
    """Copy the device libraries with a wchar_t of two bytes. With Debian's four, they would not link for Windows."""
    into.mkdir(parents=True)
    for module in source.glob("*.bc"):
        text = run(llvm / "llvm-dis", module.name, "-o", "-", cwd=source)
        write(module.with_suffix(".ll"), text.replace('"wchar_size", i32 4', '"wchar_size", i32 2'))
        run(llvm / "llvm-as", module.with_suffix(".ll").name, "-o", into / module.name, cwd=source)


def _libraries(linker: Linker, site: Path, root: Path) -> None:
    """Write a stub DLL, an import library and a CMake package for each of ROCm's libraries."""
    headers = "".join(path.read_text("latin-1") for path in files_in(root / "include") if path.suffix == ".h")
    called = {*re.findall(r"\b(\w+)\s*\(", headers), *(f"__hip{name}" for name in _REGISTRATION.split())}
    called |= {f"{name}R0600" for name in ("hipGetDeviceProperties", "hipChooseDevice")}
    called.update(_HIPBLASLT_EXTENSIONS)
    objects = linker.compile([HERE / "sdk/runtime.c"])
    for library in _LIBRARIES:
        part, dll = library.dll.split("/")
        names = sorted(filter(re.compile(library.functions).fullmatch, called))
        exports = linker.definition(dll, [f"{name}={_behaviour(name)}" for name in names])
        built = site / f"_rocm_sdk_{part}/bin" / dll, root / "lib" / library.file
        # As in the real SDK, rocblas.dll is never preloaded by name: it comes with hipblas.dll.
        imports = []
        if dll == "hipblas.dll":
            imports = [f"{root}/lib/rocblas.lib", "/include:__imp_rocblas_initialize"]
        linker.dll(*built, *objects, *imports, exports, "/noentry", "/nodefaultlib")
    packages = {name: (target, "") for name, target in _HEADER_ONLY.items()}
    packages["hip-lang"] = ("hip-lang::device", '"${_root}/lib/amdhip64.lib"')
    for library in _LIBRARIES:
        packages[library.package] = (library.target, f'"${{_root}}/lib/{library.file}"')
    for name, (target, file) in packages.items():
        more = _MORE_OF_A_PACKAGE.get(name, "").replace("@VERSION@", _rocm_version(root))
        write(
            root / f"lib/cmake/{name}/{name}-config.cmake",
            _PACKAGE.format(target=target, library=file) + more,
        )


def _behaviour(name: str) -> str:
    return next(function for pattern, function in _BEHAVIOUR.items() if re.fullmatch(pattern, name))


def _rocm_version(root: Path) -> str:
    header = (root / "include/rocm-core/rocm_version.h").read_text("latin-1")
    return ".".join(re.findall(r"#define ROCM_VERSION_(?:MAJOR|MINOR|PATCH)\s+(\d+)", header))


def _set_version(site: Path, root: Path) -> None:
    """Give the SDK its headers' version, with a mark so that nobody takes it for the real one."""
    # By this file clang knows the folder for a HIP installation.
    numbers = re.findall(r"(HIP_VERSION_[A-Z]+) (\d+)", (root / "include/hip/hip_version.h").read_text())
    write(root / "share/hip/version", "".join(f"{name}={number}\n" for name, number in numbers))
    version = f"{_rocm_version(root)}+stub"
    info = site / "rocm_sdk/_dist_info.py"
    (old,) = re.findall(r"__version__ = '(.*)'", info.read_text())
    for path in (info, *site.glob("*.dist-info/METADATA")):
        write(path, path.read_text().replace(old, version))
    for folder in list(site.glob("*.dist-info")):
        folder.rename(folder.with_name(folder.name.replace(old, version)))
