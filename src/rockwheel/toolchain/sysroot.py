"""Turns a copy of Visual Studio's and the Windows SDK's files into a developer prompt's variables."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint

_INCLUDE = re.compile(rb'#\s*include\s*[<"]([^>"\n]+)')
_LAYOUT = (
    "Give a folder in clang-cl's /winsysroot layout: VC/Tools/MSVC/<version>/{include,lib/x64} and "
    "Windows Kits/10/{Include,Lib}/<version>. docs/cross-builds.md says what to copy."
)


def with_winsysroot(host: Host, root: Path | None) -> Host:
    """The host as a developer prompt for these files would leave it."""
    if root is None:
        return host
    if not root.is_dir():
        raise UsageError(f"--winsysroot {root} is not a folder.", _LAYOUT)
    tools = _require(root, "VC/Tools/MSVC/*")
    includes = [_require(root, f"VC/Tools/MSVC/{tools.name}/include")]
    libraries = [_require(root, f"VC/Tools/MSVC/{tools.name}/lib/x64")]
    kit = _require(root, "Windows Kits/10/Include/*")
    includes += [
        _require(root, f"Windows Kits/10/Include/{kit.name}/{it}") for it in ("ucrt", "shared", "um")
    ]
    includes += filter(None, (_find(kit, "winrt"), _find(kit, "cppwinrt")))
    libraries += [_require(root, f"Windows Kits/10/Lib/{kit.name}/{it}/x64") for it in ("ucrt", "um")]
    if not host.windows:
        aliases = _case_aliases(host, includes, libraries)
        includes.append(aliases / "include")
        libraries.append(aliases / "lib")
    return host.with_variables(
        {
            "VSCMD_ARG_TGT_ARCH": "x64",
            "VCToolsVersion": tools.name,
            "VCToolsRedistDir": str(_find(root, "VC/Redist/MSVC/*") or root / "VC/Redist/MSVC"),
            "INCLUDE": ";".join(map(str, includes)),
            "LIB": ";".join(map(str, libraries)),
        }
    )


def _find(folder: Path, path: str) -> Path | None:
    """Letter case is ignored, and `*` is the highest version."""
    for part in path.split("/"):
        entries = [each for each in folder.iterdir() if each.is_dir()] if folder.is_dir() else []
        wanted = r"\d+(\.\d+)+" if part == "*" else re.escape(part)
        if not (matches := [each for each in entries if re.fullmatch(wanted, each.name, re.IGNORECASE)]):
            return None
        folder = max(matches, key=lambda each: ([*map(int, re.findall(r"\d+", each.name))], each.name))
    return folder


def _require(root: Path, path: str) -> Path:
    if found := _find(root, path):
        return found
    raise UsageError(f"--winsysroot {root} has no folder {path.replace('*', '<version>')}.", _LAYOUT)


def _case_aliases(host: Host, includes: Sequence[Path], libraries: Sequence[Path]) -> Path:
    """Links under the other spellings by which Windows code names these files, as in windows.h and MSVCRT.lib."""
    headers, archives = _by_lower_name(includes), _by_lower_name(libraries)
    # Not named for the files: a new INCLUDE would make the next build compile everything again.
    folder = host.cache / "sysroots" / fingerprint([includes, libraries])[:10]
    complete = folder / fingerprint([headers, archives])
    if not host.may_fetch:
        return folder
    with host.lock(host.cache / "sysroots.lock", "the sysroot's links"):
        if not complete.exists():
            texts = (path.read_bytes() for path in headers.values())
            spelled = {
                name.decode("latin-1").replace("\\", "/") for text in texts for name in _INCLUDE.findall(text)
            }
            remove(folder)
            _link(folder / "include", headers, spelled)
            _link(folder / "lib", archives, set())
            complete.touch()
    return folder


def _by_lower_name(folders: Sequence[Path]) -> dict[str, Path]:
    files = ((folder, path) for folder in reversed(folders) for path in sorted(folder.rglob("*")))
    return {path.relative_to(folder).as_posix().lower(): path for folder, path in files if path.is_file()}


def _link(folder: Path, files: dict[str, Path], spelled: set[str]) -> None:
    def usual_spellings() -> Iterator[str]:
        for name in files:
            stem, dot, suffix = name.partition(".")
            yield from (name, name.capitalize(), stem.upper() + dot + suffix)

    folder.mkdir(parents=True)
    for name in {*usual_spellings(), *spelled}:
        file = files.get(name.lower())
        if file and not file.as_posix().endswith(f"/{name}") and not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(file)
