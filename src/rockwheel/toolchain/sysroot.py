"""Turns a copy of Visual Studio's and the Windows SDK's files into a developer prompt's variables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint

_INCLUDED_NAME = re.compile(rb'#\s*include\s*[<"]([^>"\n]+)')
_VERSION = r"\d+(\.\d+)+"
_EXPECTED_LAYOUT = (
    "Give a folder in clang-cl's /winsysroot layout: VC/Tools/MSVC/<version>/{include,lib/x64} and "
    "Windows Kits/10/{Include,Lib}/<version>. docs/cross-builds.md says what to copy."
)


def with_winsysroot(host: Host, root: Path | None) -> Host:
    """Return the host with the variables that a developer prompt for this sysroot would set."""
    if root is None:
        return host
    if not root.is_dir():
        raise UsageError(f"--winsysroot {root} is not a folder.", _EXPECTED_LAYOUT)
    toolset_version = _require_folder(root, "VC/Tools/MSVC/*").name
    include_folders = [_require_folder(root, f"VC/Tools/MSVC/{toolset_version}/include")]
    library_folders = [_require_folder(root, f"VC/Tools/MSVC/{toolset_version}/lib/x64")]

    kit = _require_folder(root, "Windows Kits/10/Include/*")
    for part in ("ucrt", "shared", "um"):
        include_folders.append(_require_folder(root, f"Windows Kits/10/Include/{kit.name}/{part}"))
    for optional_part in ("winrt", "cppwinrt"):
        folder = _find_folder(kit, optional_part)
        if folder:
            include_folders.append(folder)
    for part in ("ucrt", "um"):
        library_folders.append(_require_folder(root, f"Windows Kits/10/Lib/{kit.name}/{part}/x64"))

    if not host.windows:
        aliases = _make_case_aliases(host, include_folders, library_folders)
        include_folders.append(aliases / "include")
        library_folders.append(aliases / "lib")
    return host.with_variables(
        {
            "VSCMD_ARG_TGT_ARCH": "x64",
            "VCToolsVersion": toolset_version,
            "VCToolsRedistDir": str(_find_folder(root, "VC/Redist/MSVC/*") or root / "VC/Redist/MSVC"),
            "INCLUDE": ";".join(map(str, include_folders)),
            "LIB": ";".join(map(str, library_folders)),
        }
    )


def _find_folder(root: Path, path: str) -> Path | None:
    """Follow a path in any letter case, where `*` stands for the highest version. Return None if it is absent."""
    folder = root
    for part in path.split("/"):
        pattern = re.compile(_VERSION if part == "*" else re.escape(part), re.IGNORECASE)
        matches = [entry for entry in folder.iterdir() if entry.is_dir() and pattern.fullmatch(entry.name)]
        if not matches:
            return None
        folder = max(matches, key=_version_order)
    return folder


def _version_order(folder: Path) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", folder.name)], folder.name


def _require_folder(root: Path, path: str) -> Path:
    folder = _find_folder(root, path)
    if folder is None:
        raise UsageError(
            f"--winsysroot {root} has no folder {path.replace('*', '<version>')}.", _EXPECTED_LAYOUT
        )
    return folder


def _make_case_aliases(host: Host, include_folders: Sequence[Path], library_folders: Sequence[Path]) -> Path:
    """Return a cache folder of links to the sysroot's files, under the other spellings that Windows code uses.

    Windows ignores letter case, so code asks for `windows.h` or `MSVCRT.lib` however the file is spelled.
    """
    headers, libraries = _files_by_lower_name(include_folders), _files_by_lower_name(library_folders)
    # The folder keeps its name when the files change, since a new INCLUDE would recompile everything.
    folder = host.cache / "sysroots" / fingerprint([include_folders, library_folders])[:10]
    complete_marker = folder / fingerprint([headers, libraries])
    if not host.may_fetch:
        return folder
    with host.lock(host.cache / "sysroots.lock", "the sysroot's links"):
        if not complete_marker.exists():
            remove(folder)
            _link(folder / "include", headers, _usual_spellings(headers) | _included_names(headers.values()))
            _link(folder / "lib", libraries, _usual_spellings(libraries))
            complete_marker.touch()
    return folder


def _files_by_lower_name(folders: Sequence[Path]) -> dict[str, Path]:
    """Map each file's relative path, in lower case, to the file. An earlier folder wins, as in a search path."""
    files = {}
    for folder in reversed(folders):
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                files[path.relative_to(folder).as_posix().lower()] = path
    return files


def _usual_spellings(lower_names: Iterable[str]) -> set[str]:
    """Return each name in three forms: `msvcrt.lib`, `Msvcrt.lib` and `MSVCRT.lib`."""
    spellings = set()
    for name in lower_names:
        stem, dot, suffix = name.partition(".")
        spellings |= {name, name.capitalize(), stem.upper() + dot + suffix}
    return spellings


def _included_names(headers: Iterable[Path]) -> set[str]:
    """Return the names in these headers' #include lines, as they are spelled there."""
    names = set()
    for header in headers:
        for name in _INCLUDED_NAME.findall(header.read_bytes()):
            names.add(name.decode("latin-1").replace("\\", "/"))
    return names


def _link(folder: Path, files: Mapping[str, Path], spellings: Iterable[str]) -> None:
    """Make a link in `folder` for each spelling that differs from its file's real name."""
    folder.mkdir(parents=True)
    for spelling in spellings:
        file, link = files.get(spelling.lower()), folder / spelling
        if file and not file.as_posix().endswith(f"/{spelling}") and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
