"""Builds the stubs for the ROCm SDK, Visual Studio and libuv, which the sample is compiled against.

build.py text FOLDER TARGET...          needs no tools, so that a dry run can show its plan
build.py binaries FOLDER LLVM RUNTIMES  LLVM's bin folder, and a prefix with Windows' libomp and liblzma
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).parent
TABLE = tomllib.loads((HERE / "stubs.toml").read_text(encoding="utf-8"))
OPENMP = "libomp140.x86_64.dll"
DLL_FLAGS = ["/dll", "/noentry", "/nodefaultlib", "/noimplib", "/Brepro"]


def write_text(folder: Path, targets: list[str]) -> None:
    """Write the stubs' headers, Python packages and metadata, for an SDK that supports these targets."""
    for part in ("libuv", "msvc", "sdk"):
        shutil.copytree(HERE / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for header in TABLE["crt-headers"]:
        write(folder / "msvc/include" / header, "#include <stub_crt.h>\n")

    site, version = folder / "sdk/site", TABLE["sdk-version"]
    dist_info = site / "rocm_sdk/_dist_info.py"
    write(dist_info, f"{dist_info.read_text()}\n__version__ = {version!r}\nTARGETS = {targets!r}\n")
    for package in (*TABLE["dlls"], "_rocm_sdk_devel"):
        write(site / package / "__init__.py", "")
    for name in ("bin", "lib/llvm/amdgcn/bitcode"):
        write(site / "_rocm_sdk_devel" / name / "README.txt", "The sample needs nothing here.\n")

    extras = ["Provides-Extra: libraries", "Provides-Extra: devel"]
    for target in targets:
        write_metadata(site, f"rocm-sdk-device-{target}", [])
        requirement = f'rocm-sdk-device-{target}=={version}; extra == "device-{target}"'
        extras += [f"Provides-Extra: device-{target}", f"Requires-Dist: {requirement}"]
    write_metadata(site, "rocm", extras)


def write_metadata(site: Path, name: str, further_fields: list[str]) -> None:
    """Make a distribution of the SDK look installed in `site`."""
    version = TABLE["sdk-version"]
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *further_fields]
    write(site / f"{name.replace('-', '_')}-{version}.dist-info/METADATA", "\n".join(fields) + "\n")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


class Tools:
    """Runs LLVM's programs in a scratch folder."""

    def __init__(self, llvm: Path, scratch: Path) -> None:
        self.llvm, self.scratch = llvm, scratch

    def run(self, tool: str, *arguments: str | Path) -> None:
        """Run a program without the caller's variables, such as CL and LINK, which would add flags."""
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP") if name in os.environ}
        exit_code = subprocess.call([self.llvm / tool, *arguments], cwd=self.scratch, env=env)
        if exit_code:
            sys.exit(exit_code)

    def compile(self, source: Path) -> str:
        """Compile a C file, and return the name of its object."""
        flags = ["--target=x86_64-pc-windows-msvc", "/c", "/O1", "/GS-", "/Zl", "/Brepro"]
        self.run("clang-cl", *flags, f"/Fo{source.stem}.obj", "--", source)
        return f"{source.stem}.obj"

    def definition(self, dll: str, exports: list[str]) -> str:
        """Write a DLL's .def file, and return the linker option that names it."""
        (self.scratch / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *exports, ""]))
        return f"/def:{dll}.def"

    def import_library(self, dll: str, exports: list[str], library: Path) -> Path:
        """Write the import library of a DLL with these exports, and return its path."""
        library.parent.mkdir(parents=True, exist_ok=True)
        self.run("llvm-lib", "/machine:x64", self.definition(dll, exports), f"/out:{library}")
        return library


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def build_msvc(tools: Tools, msvc: Path, runtimes: Path) -> None:
    """Build the C runtime's libraries, and give LLVM's OpenMP runtime its name and folder in Visual Studio."""
    redist = msvc / "redist/debug_nonredist/x64/Microsoft.VC143.OpenMP.LLVM"
    copy(runtimes / "bin/libomp.dll", redist / OPENMP)
    tools.import_library(OPENMP, TABLE["openmp-imports"], msvc / "lib/libomp.lib")
    imports = [
        tools.import_library(dll, names, tools.scratch / f"{dll}.lib").name
        for dll, names in TABLE["crt-imports"].items()
    ]
    objects = [tools.compile(msvc / name) for name in ("startup.c", "program.c")]
    tools.run("llvm-lib", *objects, *imports, f"/out:{msvc / 'lib/msvcrt.lib'}")
    copy(msvc / "lib/msvcrt.lib", msvc / "lib/msvcrtd.lib")  # CMake's probes link the debug runtime.
    tools.run("llvm-lib", "/llvmlibempty", "/out:empty.lib")
    for name in TABLE["empty-libraries"]:
        copy(tools.scratch / "empty.lib", msvc / f"lib/{name}.lib")


def build_sdk(tools: Tools, sdk: Path, runtimes: Path, runtime: str) -> None:
    """Link the SDK's DLLs from the object `runtime`, and add the real liblzma."""
    libraries = sdk / "site/_rocm_sdk_devel/lib"
    for name in ("bin/liblzma.dll", "lib/lzma.lib", "include/lzma.h"):
        copy(runtimes / name, libraries / "rocm_sysdeps" / name)
    shutil.copytree(runtimes / "include/lzma", libraries / "rocm_sysdeps/include/lzma", dirs_exist_ok=True)

    for package, dlls in TABLE["dlls"].items():
        folder = sdk / "site" / package / "bin"
        folder.mkdir(exist_ok=True)
        for dll, row in dlls.items():
            flags = [*DLL_FLAGS, f"/libpath:{libraries}"]
            for library, function in row.get("imports", {}).items():
                flags += [f"{library}.lib", f"/include:__imp_{function}"]
            tools.run(
                "lld-link", *flags, runtime, tools.definition(dll, row["exports"]), f"/out:{folder / dll}"
            )
            if "library" in row:
                names = [export.partition("=")[0] for export in row["exports"]]
                tools.import_library(dll, names, libraries / f"{row['library']}.lib")


def build_libuv(tools: Tools, root: Path, runtime: str) -> None:
    """Link a stub of uv.dll, since the real libuv cannot be compiled against the stub C runtime."""
    tools.import_library("uv.dll", ["uv_version"], root / "lib/uv.lib")
    (root / "bin").mkdir(exist_ok=True)
    definition = tools.definition("uv.dll", ["uv_version=succeed"])
    tools.run("lld-link", *DLL_FLAGS, runtime, definition, f"/out:{root / 'bin/uv.dll'}")


def build_binaries(folder: Path, llvm: Path, runtimes: Path) -> None:
    """Build every DLL and library of the stubs."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tools = Tools(llvm, Path(scratch))
        build_msvc(tools, folder / "msvc", runtimes)
        runtime = tools.compile(folder / "sdk/runtime.c")
        build_sdk(tools, folder / "sdk", runtimes, runtime)
        build_libuv(tools, folder / "libuv", runtime)


if sys.argv[1] == "text":
    write_text(Path(sys.argv[2]), sys.argv[3:])
else:
    build_binaries(*map(Path, sys.argv[2:]))
