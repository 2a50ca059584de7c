"""Finds clang-cl and the tools that go with it."""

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

FETCHED_VERSION = 22
OLDEST_VERSION = 21  # the first that knows every target in our table
_TOOLS = ("clang-cl", "lld-link", "llvm-lib", "clang-offload-bundler")
_CROSS_TOOLS = ("llvm-rc", "llvm-mt")  # on Windows, CMake takes the Windows SDK's


@dataclass(frozen=True)
class Llvm:
    bin: Path
    suffix: str

    def tool(self, name: str) -> Path:
        return self.bin / (name + self.suffix)


def find_llvm(host: Host, preferred: Path | None = None) -> Llvm:
    """The SDK's own if this host can run it, else a suitable one of the host, else conda-forge's."""
    suffix = ".exe" if host.windows else ""
    if preferred and (llvm := Llvm(preferred, suffix)).tool("clang-cl").is_file():
        return llvm
    needed = _TOOLS if host.windows else _TOOLS + _CROSS_TOOLS
    for folder in _candidates(host, suffix):
        llvm = Llvm(folder, suffix)
        if all(llvm.tool(name).is_file() for name in needed):
            major = re.search(r"clang version (\d+)", compiler_version(host, llvm))
            if major and int(major[1]) >= OLDEST_VERSION:
                return llvm
    specs = [f"{name} {FETCHED_VERSION}.*" for name in ("clang", "clang-tools", "lld", "llvm-tools")]
    prefix = conda_prefix(host, f"llvm-{FETCHED_VERSION}", specs)
    return Llvm(prefix / "Library" / "bin" if host.windows else prefix / "bin", suffix)


def compiler_version(host: Host, llvm: Llvm) -> str:
    banner = host.runner.capture([llvm.tool("clang-cl"), "--version"], timeout=120).text
    return banner.partition("\n")[0].partition(" (")[0].strip()


def hip_clang_folder(host: Host, llvm: Llvm) -> Path:
    """For HIP_CLANG_PATH. A build for Windows looks there for clang++.exe, and gives it no target."""
    if host.windows:
        return llvm.bin
    compiler = llvm.tool("clang-cl").resolve()
    script = host.cache / "hip-clang" / fingerprint(compiler)[:10] / "clang++.exe"
    if host.may_fetch:
        # Without -nostdsysteminc, the device pass reads this machine's /usr/include.
        flags = "--driver-mode=g++ --target=x86_64-pc-windows-msvc -Xclang -nostdsysteminc"
        flags += " --start-no-unused-arguments -fuse-ld=lld --end-no-unused-arguments"  # CMake's probe links
        # The comment changes with the compiler, so that a compiler cache sees an upgrade.
        text = f'#!/bin/sh\n# {size_and_time(compiler)}\nexec {shlex.quote(str(compiler))} {flags} "$@"\n'
        with host.lock(host.cache / "hip-clang.lock", "the HIP compiler's script"):
            write_if_changed(script, text.encode())
            script.chmod(0o755)
    return script.parent


def _candidates(host: Host, suffix: str) -> Iterator[Path]:
    for entry in filter(None, host.variable("PATH").split(os.pathsep)):
        # Debian puts clang-cl-22 on PATH, as a link into the folder that has the plain names.
        for program in sorted(Path(entry).glob(f"clang-cl*{suffix}"), reverse=True):
            yield program.absolute().parent
            yield program.resolve().parent
