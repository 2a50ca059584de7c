"""Finds clang-cl and the LLVM tools that go with it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rockwheel.system.files import size_and_time, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.conda import conda_prefix

FETCHED_VERSION = "22.1.0"
"""Every machine fetches this very release, since another would compile other bytes."""
OLDEST_VERSION = 21  # This is the first version that knows every target in data/targets.toml.
_TOOLS = ("clang-cl", "lld-link", "llvm-lib", "clang-offload-bundler")
_CROSS_TOOLS = ("llvm-rc", "llvm-mt")  # On Windows, CMake uses the Windows SDK's rc and mt.
_HIP_CROSS_FLAGS = (
    "--driver-mode=g++ --target=x86_64-pc-windows-msvc",
    # Without this, the GPU pass would read this machine's /usr/include.
    "-Xclang -nostdsysteminc",
    # CMake identifies the HIP compiler by linking a program with it.
    "--start-no-unused-arguments -fuse-ld=lld --end-no-unused-arguments",
)


@dataclass(frozen=True)
class Llvm:
    """Locates the programs of one LLVM installation."""

    bin: Path
    suffix: str
    """The suffix of the programs' names is `.exe` or empty."""

    def tool(self, name: str) -> Path:
        return self.bin / (name + self.suffix)


@dataclass(frozen=True)
class Compiler:
    """Identifies one build of clang."""

    version: str
    """This is the start of clang's banner, such as `AMD clang version 22.0.0git`."""
    revision: str | None
    """This commit tells two builds of one version apart."""

    def __str__(self) -> str:
        return f"{self.version} ({self.revision})" if self.revision else self.version


def find_llvm(host: Host, preferred: Path | None = None) -> Llvm:
    """Return the LLVM in `preferred` if this host can run it, else a suitable one on PATH, else conda-forge's."""
    suffix = ".exe" if host.windows else ""
    if preferred and Llvm(preferred, suffix).tool("clang-cl").is_file():
        return Llvm(preferred, suffix)
    for folder in _folders_with_clang_cl(host, suffix):
        llvm = Llvm(folder, suffix)
        if _is_suitable(host, llvm):
            return llvm
    specs = [f"{name} =={FETCHED_VERSION}" for name in ("clang", "clang-tools", "lld", "llvm-tools")]
    prefix = conda_prefix(host, f"llvm-{FETCHED_VERSION.partition('.')[0]}", specs)
    return Llvm(prefix / "Library" / "bin" if host.windows else prefix / "bin", suffix)


def identify_compiler(host: Host, llvm: Llvm) -> Compiler:
    """Read clang's banner. Its repository is left out, since that may be a private URL or a path."""
    banner = host.runner.capture([llvm.tool("clang-cl"), "--version"], timeout=120).text
    version, _, origin = banner.partition("\n")[0].partition(" (")
    revision = re.search(r" ([0-9a-f]{12})[0-9a-f]{28}\b", origin)
    return Compiler(version.strip(), revision[1] if revision else None)


def hip_clang_folder(host: Host, llvm: Llvm) -> Path:
    """Return the value for HIP_CLANG_PATH, the folder in which PyTorch looks for `clang++.exe`.

    PyTorch passes that program no target. So a cross host gets a script of that name, which runs clang for Windows.
    """
    if host.windows:
        return llvm.bin
    compiler = llvm.tool("clang-cl").resolve()
    script = host.cache / "hip-clang" / fingerprint(compiler)[:10] / "clang++.exe"
    if host.may_fetch:
        command = " ".join([shlex.quote(str(compiler)), *_HIP_CROSS_FLAGS])
        # The script's comment changes with the compiler, so that a compiler cache notices an upgrade.
        text = f'#!/bin/sh\n# {size_and_time(compiler)}\nexec {command} "$@"\n'
        with host.lock(host.cache / "hip-clang.lock", "the HIP compiler's script"):
            write_if_changed(script, text.encode())
            script.chmod(0o755)
    return script.parent


def _folders_with_clang_cl(host: Host, suffix: str) -> Iterator[Path]:
    """Yield each folder of PATH that has a clang-cl, and the folder that such a link leads to."""
    for entry in filter(None, host.variable("PATH").split(os.pathsep)):
        # Debian puts clang-cl-22 on PATH, as a link into the folder that has the plain names.
        for program in sorted(Path(entry).glob(f"clang-cl*{suffix}"), reverse=True):
            yield program.absolute().parent
            yield program.resolve().parent


def _is_suitable(host: Host, llvm: Llvm) -> bool:
    """Return whether this LLVM has every tool that a build runs, and is new enough."""
    needed = _TOOLS if host.windows else _TOOLS + _CROSS_TOOLS
    if not all(llvm.tool(name).is_file() for name in needed):
        return False
    major_version = re.search(r"clang version (\d+)", identify_compiler(host, llvm).version)
    return major_version is not None and int(major_version[1]) >= OLDEST_VERSION
