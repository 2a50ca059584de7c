"""Compiles and links the small libraries of the sysroot and the SDK."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from real_build.folders import run, write
from rockwheel.system.host import cores


@dataclass(frozen=True)
class Linker:
    llvm: Path
    includes: Sequence[Path]
    scratch: Path

    def compile(self, sources: Iterable[Path], *flags: str) -> list[Path]:
        common = ["--target=x86_64-pc-windows-msvc", "/MD", "/EHsc", "/O1", "/GS-", "/Zl", "/Brepro", "-w"]
        common += [f"-imsvc{folder}" for folder in self.includes]

        def one(source: Path) -> Path:
            target = self.scratch / f"{source.stem}.obj"
            run(self.llvm / "clang-cl", *common, *flags, "/c", f"/Fo{target}", "--", source)
            return target

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(one, sources))

    def definition(self, dll: str, exports: Iterable[str]) -> str:
        write(self.scratch / f"{dll}.def", "\n".join([f"LIBRARY {dll}", "EXPORTS", *exports, ""]))
        return f"/def:{self.scratch / dll}.def"

    def import_library(self, dll: str, exports: Iterable[str]) -> Path:
        return self.archive(self.scratch / f"{dll}.lib", "/machine:x64", self.definition(dll, exports))

    def archive(self, library: Path, *inputs: str | Path) -> Path:
        library.parent.mkdir(parents=True, exist_ok=True)
        # Relative names keep the scratch folder out of the archive.
        names = [str(each).removeprefix(f"{self.scratch}/") for each in inputs]
        run(self.llvm / "llvm-lib", *names, f"/out:{library}", cwd=self.scratch)
        return library

    def dll(self, dll: Path, library: Path, *inputs: str | Path) -> None:
        for path in (dll, library):
            path.parent.mkdir(parents=True, exist_ok=True)
        run(self.llvm / "lld-link", "/dll", "/Brepro", f"/out:{dll}", f"/implib:{library}", *inputs)
