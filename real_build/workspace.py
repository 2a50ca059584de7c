"""The folder in which `rockwheel build` builds real PyTorch."""

import json
from pathlib import Path

from real_build.debian import Debian
from real_build.folders import HERE, assemble, copy, write
from real_build.sdk import assemble_sdk
from real_build.sysroot import assemble_sysroot
from real_build.tree import assemble_patches, assemble_tree
from rockwheel.system.host import Host

_CROSS_SETTINGS = 'winsysroot = "sysroot"\nsdk-site = "sdk"\nwork-dir = "work"\n'


def assemble_workspace(host: Host, folder: Path) -> Path:
    """Bring every input of the real build up to date in the folder, and return the folder."""
    debian = Debian(folder / "debian")
    with host.lock(folder / "lock", "the real build's inputs"):
        assemble_sysroot(host, debian, folder / "sysroot")
        assemble_sdk(host, debian, folder / "sdk")
        assemble_tree(debian, folder / "wheels", folder / "pytorch")
        assemble_patches(folder / "pytorch", folder / "patches")
        assemble(folder / "protoc", [Path(__file__)], lambda into: _protoc(debian, into))
        copy(HERE / "recipe.toml", folder / "recipe.toml")
        protoc = json.dumps(str(folder / "protoc/protoc"), ensure_ascii=True)
        settings = (HERE / "settings.toml").read_text()
        write(folder / "rockwheel.toml", f"{_CROSS_SETTINGS}{settings}PROTOC = {protoc}\n")
        write(folder / "versions.txt", "".join(f"{name}\n" for name in debian.versions))
    return folder


def _protoc(debian: Debian, into: Path) -> None:
    """One that this machine can run, of the same version as the tree's protobuf."""
    debian.unpack("bookworm", ["protobuf-compiler", "libprotobuf32", "libprotoc32"], into)
    script = (
        'usr=$(dirname "$0")/usr\nLD_LIBRARY_PATH=$usr/lib/x86_64-linux-gnu exec "$usr/bin/protoc" "$@"\n'
    )
    write(into / "protoc", f"#!/bin/sh\n{script}")
    (into / "protoc").chmod(0o755)
