"""Compiles libuv once, into the cache. Without it, PyTorch on Windows has no `torch.distributed`."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rockwheel.core.errors import HostError, UsageError
from rockwheel.system.download import fetch_archive, unpack_archive
from rockwheel.system.files import remove, replacing, scratch_folder, sha256
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint

VARIABLE = "libuv_ROOT"
"""PyTorch finds libuv by this variable. A user who sets it gets no libuv from rockwheel."""
SOURCE_VARIABLE = "ROCKWHEEL_LIBUV_SOURCE"
"""A machine that cannot reach the URL names its own copy of the archive in this variable."""

VERSION = "1.50.0"
URL = f"https://dist.libuv.org/dist/v{VERSION}/libuv-v{VERSION}.tar.gz"
SHA256 = "6dc2b39aa7fa66c04e2e015bf47738b84e1c6b86b8987d57dd432d149d77ee25"
# Debian 13 packs the same release as libuv1_1.50.0.orig.tar.gz, which a user may supply instead.
DEBIAN_SHA256 = "ec9de6ecf2a780fd2afb3b007947d2cd57c3bb17f3b9e721a66774980d35cd4d"

_ALTERNATIVES = f"Or set {VARIABLE} to a libuv that is already built, or pass --env USE_DISTRIBUTED=OFF."


def find_libuv(host: Host, winsysroot: Path | None = None) -> Path:
    """Return the user's libuv folder, or else the cache folder that `provide_libuv` fills for this sysroot."""
    users_folder = host.variable(VARIABLE)
    if users_folder:
        return Path(users_folder)
    name = f"{VERSION}-{fingerprint(winsysroot)[:8]}" if winsysroot else VERSION
    return host.cache / "libuv" / name


def is_complete(root: Path) -> bool:
    return (root / "bin/uv.dll").is_file()


def provide_libuv(host: Host, environment: Mapping[str, str]) -> None:
    """Compile libuv if the build's environment names a folder of the cache that does not hold it yet."""
    root = Path(environment.get(VARIABLE, ""))
    if root.parent != host.cache / "libuv" or is_complete(root):
        return
    with host.lock(root.parent / "lock", "libuv"):
        if is_complete(root):  # Another process compiled it while this one waited.
            return
        host.progress.note(f"Compiling libuv {VERSION} into {root}")
        with scratch_folder(root.parent / "building") as scratch:
            source = _get_source(host, scratch)
            _compile(host, environment, source, scratch / "build")
            _install(source, scratch / "build", root)


def _get_source(host: Host, scratch: Path) -> Path:
    """Return the folder of libuv's source, from the user's archive or else from the release's URL."""
    users_archive = host.variable(SOURCE_VARIABLE).strip().strip('"')  # cmd's `set` keeps quotes.
    if users_archive:
        _check_users_archive(Path(users_archive))
        unpack_archive(Path(users_archive), scratch / "source", shown_as=users_archive)
        return scratch / "source"
    try:
        return fetch_archive(host, URL, SHA256)
    except HostError as error:
        raise HostError(
            f"torch.distributed needs the source of libuv {VERSION}. {error.message}",
            f"Check the network, or download libuv-v{VERSION}.tar.gz on another machine and name the file in "
            f"{SOURCE_VARIABLE}. {_ALTERNATIVES}",
        ) from error


def _check_users_archive(archive: Path) -> None:
    fix = f"Name libuv-v{VERSION}.tar.gz, or Debian's libuv1_{VERSION}.orig.tar.gz. {_ALTERNATIVES}"
    if not archive.is_file():
        raise UsageError(f"{SOURCE_VARIABLE} names {archive}, which is not a file.", fix)
    digest = sha256(archive)
    if digest not in (SHA256, DEBIAN_SHA256):
        raise UsageError(f"{archive} is not the source of libuv {VERSION}: its SHA-256 is {digest}.", fix)


def _compile(host: Host, environment: Mapping[str, str], source: Path, build: Path) -> None:
    """Build uv.dll with the CMake and the compiler of the build's environment."""
    cmake = host.with_variables(environment).which("cmake") or "cmake"
    # One libuv serves every build, so it must not get this build's CFLAGS and the like.
    without_flags = {name: value for name, value in environment.items() if not name.upper().endswith("FLAGS")}
    configure = [
        "-S",
        str(source),
        "-B",
        str(build),
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DBUILD_TESTING=OFF",
    ]
    for arguments in (configure, ["--build", str(build), "--target", "uv"]):
        result = host.runner.capture([cmake, *arguments], env=without_flags)
        if result.code:
            raise HostError(
                f"Cannot compile libuv {VERSION}:\n{result.complaint}",
                f"Check the compiler with `rockwheel doctor`. {_ALTERNATIVES}",
            )


def _install(source: Path, build: Path, root: Path) -> None:
    """Copy the headers and the DLL to `root`. libuv's install rules would also compile its static library."""
    remove(root)
    with replacing(root) as new_root:
        shutil.copytree(source / "include", new_root / "include")
        for folder, name in (("bin", "uv.dll"), ("lib", "uv.lib")):
            (new_root / folder).mkdir()
            shutil.copyfile(build / name, new_root / folder / name)
