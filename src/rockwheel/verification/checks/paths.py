"""Every name can be installed safely on Windows."""

import re
from collections.abc import Iterator
from functools import cache

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import installed_path, is_folder
from rockwheel.verification.distributions.wheel_file import WheelFile
from rockwheel.verification.wheel_set import Results, WheelSet

_MAX_PATH = 259
_MAX_NAME = 255
_ORDINARY_PREFIX = "C:\\Users\\username\\AppData\\Local\\Programs\\Python\\Python312\\Lib\\site-packages\\"
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")
_UNKNOWN_SCHEME = re.compile(r"[^/]+\.data/(?!(purelib|platlib|headers|scripts|data)/|$)")


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    if not isinstance(wheel, WheelFile):
        return
    for path, fault in (*_unsafe(wheel), *_colliding(wheel)):
        fix = "Rename it, or leave it out."
        yield Finding("bad-path", "error", path, path, f"{path} {fault}.", fix, cause="names")
    room = _MAX_PATH - len(_ORDINARY_PREFIX)
    if long := [path for path in wheel.members if _length(path) > room]:
        longest = max(long, key=_length)
        length = _length(longest)
        others = f" {len(long) - 1} more paths are too long as well." if long[1:] else ""
        message = (
            f"{longest} has {length} characters. Unless long paths are on, it installs only under "
            f"a prefix of at most {max(0, _MAX_PATH - length)}, and an ordinary one has "
            f"{len(_ORDINARY_PREFIX)}.{others}"
        )
        fix = f"Keep paths in the wheel to {room} characters."
        yield Finding("bad-path", "warning", longest, longest, message, fix)


def _length(path: str) -> int:
    return len(installed_path(path).encode("utf-16-le", "surrogatepass")) // 2


def _unsafe(wheel: WheelFile) -> Iterator[tuple[str, str]]:
    name_fault = cache(_name_fault)
    for path in (entry.orig_filename for entry in wheel.archive.entries):
        if _ABSOLUTE.match(path):
            yield path, "is an absolute path"
        elif _UNKNOWN_SCHEME.match(path):
            yield path, "is in no known folder under .data"
        elif fault := next(filter(None, map(name_fault, path.removesuffix("/").split("/"))), None):
            yield path, fault


def _name_fault(name: str) -> str | None:
    if name == "..":
        return "climbs out of its folder"
    if _FORBIDDEN.search(name):
        return "has a character that Windows forbids in a name"
    if _DEVICE.match(name):
        return "uses a name that Windows reserves for a device"
    if not name or name.endswith((".", " ")):
        return "has a name that is empty, or ends in a dot or a space"
    return f"has a name of more than {_MAX_NAME} characters" if len(name) > _MAX_NAME else None


def _colliding(wheel: WheelFile) -> Iterator[tuple[str, str]]:
    files: dict[str, str] = {}
    for path in sorted(entry.orig_filename for entry in wheel.archive.entries if not is_folder(entry)):
        key = installed_path(path).lower()
        if key not in files:
            files[key] = path
        elif files[key] == path:
            yield path, "is in the archive twice"
        else:
            yield path, f"and {files[key]} are the same file on Windows"
    folders: set[str] = set()
    for key in files:
        while (key := key.rpartition("/")[0]) and key not in folders:
            folders.add(key)
    for key in sorted(folders & files.keys()):
        yield files[key], "is both a file and a folder on Windows"
