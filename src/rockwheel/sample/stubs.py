"""Keeps the stubs that the sample is compiled against in the cache. The sample's own script builds them."""

import sys
from dataclasses import dataclass
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import ToolError
from rockwheel.system.files import replacing
from rockwheel.system.host import Host
from rockwheel.system.snapshot import content_fingerprint, fingerprint
from rockwheel.toolchain.conda import conda_prefix
from rockwheel.toolchain.llvm import find_llvm

_RUNTIMES = ["llvm-openmp ==22.1.5", "liblzma-devel ==5.8.2"]


@dataclass(frozen=True)
class Stubs:
    """Names the parts of a cached folder with stand-ins for the ROCm SDK, Visual Studio and libuv."""

    folder: Path

    @property
    def site(self) -> Path:
        """Return a folder that is laid out like a site-packages with the SDK installed."""
        return self.folder / "sdk" / "site"

    @property
    def libuv(self) -> Path:
        return self.folder / "libuv"

    @property
    def developer_prompt(self) -> dict[str, str]:
        """Return the variables that make the stubs pass for Visual Studio's x64 developer prompt."""
        msvc = self.folder / "msvc"
        return {
            "VSCMD_ARG_TGT_ARCH": "x64",
            "INCLUDE": str(msvc / "include"),
            "LIB": str(msvc / "lib"),
            "VCToolsRedistDir": str(msvc / "redist"),
        }


def find_stubs(host: Host) -> Stubs:
    """Return the stubs, and build them if the cache lacks them. A dry run gets their text files only."""
    source = data.bundled("sample") / "stubs"
    targets = list(data.target_table().targets)
    stubs = Stubs(host.cache / f"stubs-{fingerprint([content_fingerprint(source), targets])[:10]}")
    completion_mark = stubs.folder / ".complete"
    if completion_mark.exists():
        return stubs

    def run_script(*arguments: str | Path) -> None:
        done = host.runner.capture([sys.executable, source / "build.py", *arguments])
        if done.code:
            raise ToolError(
                f"The stub SDK could not be built: {done.complaint}",
                f"Check the free space in {host.cache}. `rockwheel doctor` checks the compiler.",
            )

    with host.lock(host.cache / "stubs.lock", "the stub SDK"):
        if not stubs.folder.exists():
            with replacing(stubs.folder) as scratch:
                run_script("text", scratch, *targets)
        if host.may_fetch and not completion_mark.exists():
            llvm = find_llvm(host)
            runtimes = conda_prefix(host, "runtimes", _RUNTIMES, for_windows=True)
            host.progress.update("building the stub SDK")
            run_script("binaries", stubs.folder, llvm.bin, runtimes / "Library")
            completion_mark.touch()
    return stubs
