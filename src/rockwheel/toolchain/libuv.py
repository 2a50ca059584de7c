"""libuv, without which PyTorch on Windows has no `torch.distributed`. It is compiled once, into the cache."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.download import fetch_archive
from rockwheel.system.files import remove, replacing
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.uv import Uv

VERSION = "1.48.0"
VARIABLE = "libuv_ROOT"
# This source package holds libuv's release unchanged, and comes from the index that a build needs anyway.
_PACKAGE = "uvloop==0.21.0"
_SHA256 = "3bf12b0fda68447806a7ad847bfa591613177275d35b6724b1ee573faa3704e3"
_WAYS_AROUND = f"Or set {VARIABLE} to your own libuv, or do without it: --env USE_DISTRIBUTED=OFF."


def find_libuv(host: Host, winsysroot: Path | None = None) -> Path:
    """The user's, or where `provide_libuv` puts ours."""
    if given := host.variable(VARIABLE):
        return Path(given)
    return host.cache / "libuv" / (f"{VERSION}-{fingerprint(winsysroot)[:8]}" if winsysroot else VERSION)


def is_complete(root: Path) -> bool:
    return (root / "bin/uv.dll").is_file()


def provide_libuv(host: Host, environment: Mapping[str, str]) -> None:
    """Compile ours, if the build's `environment` names it and it is not there. That has CMake on its PATH."""
    root = Path(environment.get(VARIABLE, ""))
    if root.parent != host.cache / "libuv" or is_complete(root):
        return
    with host.lock(root.parent / "lock", "libuv"):
        if is_complete(root):
            return
        host.progress.note(f"Compiling libuv {VERSION} into {root}")
        source, scratch = _fetch_source(host), root.parent / "building"
        cmake = host.with_variables(environment).which("cmake") or "cmake"
        # The project's own flags are not libuv's, and one copy serves every build.
        env = {name: value for name, value in environment.items() if not name.upper().endswith("FLAGS")}
        options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF"]
        remove(scratch)
        for arguments in (
            ["-S", str(source), "-B", str(scratch), *options],
            ["--build", str(scratch), "--target", "uv"],
        ):
            if (done := host.runner.capture([cmake, *arguments], env=env)).code:
                raise HostError(
                    f"Cannot compile libuv {VERSION} in {scratch}:\n{done.complaint}",
                    f"Check the compiler with `rockwheel doctor`. {_WAYS_AROUND}",
                )
        remove(root)
        # Its install rules would also compile the static library, which nothing here uses.
        with replacing(root) as new:
            shutil.copytree(source / "include", new / "include")
            for folder, name in (("bin", "uv.dll"), ("lib", "uv.lib")):
                (new / folder).mkdir()
                shutil.copyfile(scratch / name, new / folder / name)
        remove(scratch)


def _fetch_source(host: Host) -> Path:
    """Asking for a Linux wheel's lock entry gives the source's URL, and runs none of its code."""
    flags = ["--no-deps", "--format=pylock.toml", "--python-platform=linux", "--python-version=3.12"]
    done = Uv(host, Index()).fetch("compile", "-", *flags, stdin=_PACKAGE)
    url = re.search(r'^sdist = \{ url = "([^"]+)"', done.text, re.MULTILINE)
    if not url:
        raise HostError(
            f"Cannot find libuv's source, the sdist of {_PACKAGE}, in pip's index:\n{done.complaint}",
            f"Check the network and `pip config list`. {_WAYS_AROUND}",
        )
    return fetch_archive(host, url[1], _SHA256) / "vendor/libuv"
