"""Builds the stubs for the ROCm SDK and for Visual Studio, which the sample is compiled against."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel import data
from rockwheel.core.errors import ToolError
from rockwheel.system.files import remove, replacing
from rockwheel.system.host import Host
from rockwheel.system.snapshot import content_fingerprint, fingerprint
from rockwheel.system.text import read_toml
from rockwheel.toolchain.conda import conda_prefix
from rockwheel.toolchain.llvm import Llvm, find_llvm

_OPENMP = "libomp140.x86_64.dll"


@dataclass(frozen=True)
class Stubs:
    folder: Path

    @property
    def site(self) -> Path:
        """Laid out like a site-packages with the SDK installed."""
        return self.folder / "sdk" / "site"

    @property
    def developer_prompt(self) -> dict[str, str]:
        msvc = self.folder / "msvc"
        return {
            "VSCMD_ARG_TGT_ARCH": "x64",
            "INCLUDE": str(msvc / "include"),
            "LIB": str(msvc / "lib"),
            "VCToolsRedistDir": str(msvc / "redist"),
        }


def find_stubs(host: Host) -> Stubs:
    """Their text is always there; their binaries are built unless this is a dry run."""
    source = data.bundled("sample") / "stubs"
    targets = list(data.target_table().targets)
    key = fingerprint([content_fingerprint(source), targets, Path(__file__).read_text(encoding="utf-8")])
    stubs = Stubs(host.cache / f"stubs-{key[:10]}")
    complete = stubs.folder / ".complete"
    if complete.exists():
        return stubs
    table = read_toml(source / "stubs.toml")
    with host.lock(host.cache / "stubs.lock", "the stub SDK"):
        if not stubs.folder.exists():
            with replacing(stubs.folder) as scratch:
                _write_text(source, Stubs(scratch), table, targets)
        if host.may_fetch and not complete.exists():
            builder = _Builder(host, find_llvm(host), stubs.folder / "objects")
            runtimes = conda_prefix(host, "runtimes", ["llvm-openmp", "liblzma-devel"], for_windows=True)
            host.progress.update("building the stub SDK")
            remove(builder.scratch)
            builder.scratch.mkdir()
            _build_msvc(builder, stubs.folder / "msvc", runtimes / "Library", table)
            _build_sdk(builder, stubs.folder / "sdk", runtimes / "Library", table)
            remove(builder.scratch)
            complete.touch()
    return stubs


def _write_text(source: Path, stubs: Stubs, table: dict[str, Any], targets: list[str]) -> None:
    shutil.copytree(source, stubs.folder, ignore=shutil.ignore_patterns("__pycache__"))
    version = table["sdk-version"]
    files = {
        stubs.folder / "msvc/include" / header: "#include <stub_crt.h>\n" for header in table["crt-headers"]
    }
    files[stubs.site / "rocm_sdk/_dist_info.py"] = f"__version__ = {version!r}\nTARGETS = {targets!r}\n"
    for package in (*table["dlls"], "_rocm_sdk_devel"):
        files[stubs.site / package / "__init__.py"] = ""
    for folder in ("bin", "lib/host-math", "lib/llvm/amdgcn/bitcode"):
        files[stubs.site / "_rocm_sdk_devel" / folder / "README.txt"] = "The sample needs nothing here.\n"
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


@dataclass(frozen=True)
class _Builder:
    host: Host
    llvm: Llvm
    scratch: Path

    def run(self, tool: str, *arguments: str | Path) -> None:
        # CL, LINK and their kin would slip the caller's flags in.
        env = {name: value for name in ("PATH", "SYSTEMROOT", "TEMP") if (value := self.host.variable(name))}
        done = self.host.runner.capture([self.llvm.tool(tool), *arguments], cwd=self.scratch, env=env)
        if done.code:
            raise ToolError(
                f"{tool} could not build the stub SDK: {done.complaint}",
                f"Check the free space in {self.host.cache}, and the LLVM in {self.llvm.bin}.",
            )

    def compile(self, source: Path) -> str:
        flags = ["--target=x86_64-pc-windows-msvc", "/c", "/O1", "/GS-", "/Zl", "/Brepro"]
        self.run("clang-cl", *flags, f"/Fo{source.stem}.obj", "--", source)
        return f"{source.stem}.obj"

    def definition(self, dll: str, exports: list[str]) -> str:
        (self.scratch / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *exports, ""]))
        return f"/def:{dll}.def"

    def import_library(self, dll: str, exports: list[str], library: Path) -> Path:
        library.parent.mkdir(parents=True, exist_ok=True)
        self.run("llvm-lib", "/machine:x64", self.definition(dll, exports), f"/out:{library}")
        return library


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def _build_msvc(builder: _Builder, msvc: Path, runtimes: Path, table: dict[str, Any]) -> None:
    # LLVM's OpenMP runtime, under the name and in the folder that Visual Studio gives it.
    _copy(
        runtimes / "bin/libomp.dll", msvc / "redist/debug_nonredist/x64/Microsoft.VC143.OpenMP.LLVM" / _OPENMP
    )
    builder.import_library(_OPENMP, table["openmp-imports"], msvc / "lib/libomp.lib")
    imports = [
        builder.import_library(dll, names, builder.scratch / f"{dll}.lib").name
        for dll, names in table["crt-imports"].items()
    ]
    builder.run("llvm-lib", builder.compile(msvc / "startup.c"), *imports, f"/out:{msvc / 'lib/msvcrt.lib'}")
    builder.run("llvm-lib", "/llvmlibempty", f"/out:{msvc / 'lib/oldnames.lib'}")


def _build_sdk(builder: _Builder, sdk: Path, runtimes: Path, table: dict[str, Any]) -> None:
    libraries = sdk / "site/_rocm_sdk_devel/lib"
    for name in ("bin/liblzma.dll", "lib/lzma.lib", "include/lzma.h"):
        _copy(runtimes / name, libraries / "rocm_sysdeps" / name)
    shutil.copytree(runtimes / "include/lzma", libraries / "rocm_sysdeps/include/lzma", dirs_exist_ok=True)

    objects = [builder.compile(sdk / "runtime.c")]
    for package, dlls in table["dlls"].items():
        (folder := sdk / "site" / package / "bin").mkdir(exist_ok=True)
        for dll, row in dlls.items():
            flags = ["/dll", "/noentry", "/nodefaultlib", "/noimplib", "/Brepro", f"/libpath:{libraries}"]
            for library, function in row.get("imports", {}).items():
                flags += [f"{library}.lib", f"/include:__imp_{function}"]
            definition = builder.definition(dll, row["exports"])
            builder.run("lld-link", *flags, *objects, definition, f"/out:{folder / dll}")
            if "library" in row:
                names = [export.partition("=")[0] for export in row["exports"]]
                builder.import_library(dll, names, libraries / f"{row['library']}.lib")
