"""Checks that a wheel's ZIP archive is consistent, and that Windows can install every name in it."""

import re
from collections.abc import Iterator
from functools import cache

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.archive import unlisted_entry
from rockwheel.formats.wheels.wheel import installed_path, is_folder
from rockwheel.verification.distributions.wheel_file import WheelFile
from rockwheel.verification.wheel_set import Results, WheelSet

_MAX_PATH = 259
_MAX_NAME = 255
_ORDINARY_PREFIX = "C:\\Users\\username\\AppData\\Local\\Programs\\Python\\Python312\\Lib\\site-packages\\"
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)", re.IGNORECASE)
_FORBIDDEN_CHARACTER = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")
_UNKNOWN_DATA_FOLDER = re.compile(r"[^/]+\.data/(?!(purelib|platlib|headers|scripts|data)/|$)")


def check_zip_headers(wheels: WheelSet) -> Results:
    """Report members whose own headers contradict the central directory. pip reads the one, and uv the other."""
    wheel = wheels.wheel
    if not isinstance(wheel, WheelFile):
        return
    fix = "Unpack the wheel and pack it afresh; do not copy entries from one archive to another."
    faulty = [member for member in wheel.members.values() if member.header_fault]
    if faulty:
        first, *others = faulty
        message = f"The ZIP header of {first.path} {first.header_fault}, so strict installers refuse it."
        if others:
            message += f" {len(others)} more members have such a fault."
        yield Finding("bad-archive", "error", first.path, "headers", message, fix)
    with wheel.reading():
        offset = unlisted_entry(wheel.path, wheel.archive.entries)
    if offset is not None:
        message = f"The archive has data at byte {offset:,} that its central directory does not list."
        yield Finding("bad-archive", "error", wheel.label, "headers", message, fix)


def check_names(wheels: WheelSet) -> Results:
    """Report the paths that Windows cannot create, that escape the environment, or that collide."""
    wheel = wheels.wheel
    if not isinstance(wheel, WheelFile):
        return
    for path, fault in (*_unsafe_paths(wheel), *_colliding_paths(wheel)):
        fix = "Rename it, or leave it out."
        yield Finding("bad-path", "error", path, path, f"{path} {fault}.", fix, cause="names")


def check_path_lengths(wheels: WheelSet) -> Results:
    """Warn if a path would pass Windows' limit when it is installed under an ordinary Python."""
    if wheels.wheel.kind != "wheel":
        return
    room = _MAX_PATH - len(_ORDINARY_PREFIX)
    too_long = [path for path in wheels.wheel.members if _windows_length(path) > room]
    if not too_long:
        return
    longest = max(too_long, key=_windows_length)
    length = _windows_length(longest)
    message = (
        f"{longest} has {length} characters. Unless long paths are on, it installs only under "
        f"a prefix of at most {max(0, _MAX_PATH - length)}, and an ordinary one has {len(_ORDINARY_PREFIX)}."
    )
    if len(too_long) > 1:
        message += f" {len(too_long) - 1} more paths are too long as well."
    yield Finding(
        "bad-path", "warning", longest, longest, message, f"Keep paths in the wheel to {room} characters."
    )


def _windows_length(path: str) -> int:
    """Return the length of the installed path in UTF-16 units, which is how Windows counts."""
    return len(installed_path(path).encode("utf-16-le", "surrogatepass")) // 2


def _unsafe_paths(wheel: WheelFile) -> Iterator[tuple[str, str]]:
    """Yield each path that cannot be installed safely, with words that say why."""
    name_fault = cache(_name_fault)  # thousands of paths share their folders
    for entry in wheel.archive.entries:
        path = entry.orig_filename
        if _ABSOLUTE.match(path):
            yield path, "is an absolute path"
        elif _UNKNOWN_DATA_FOLDER.match(path):
            yield path, "is in no known folder under .data"
        else:
            for name in path.removesuffix("/").split("/"):
                if fault := name_fault(name):
                    yield path, fault
                    break


def _name_fault(name: str) -> str | None:
    """Return why Windows cannot have a file or folder of this name, or None if it can."""
    if name == "..":
        return "climbs out of its folder"
    if _FORBIDDEN_CHARACTER.search(name):
        return "has a character that Windows forbids in a name"
    if _DEVICE_NAME.match(name):
        return "uses a name that Windows reserves for a device"
    if not name or name.endswith((".", " ")):
        return "has a name that is empty, or ends in a dot or a space"
    if len(name) > _MAX_NAME:
        return f"has a name of more than {_MAX_NAME} characters"
    return None


def _colliding_paths(wheel: WheelFile) -> Iterator[tuple[str, str]]:
    """Yield each path that lands on another file or on a folder, given that Windows ignores letter case."""
    path_by_place: dict[str, str] = {}
    for path in sorted(entry.orig_filename for entry in wheel.archive.entries if not is_folder(entry)):
        place = installed_path(path).lower()
        if place not in path_by_place:
            path_by_place[place] = path
        elif path_by_place[place] == path:
            yield path, "is in the archive twice"
        else:
            yield path, f"and {path_by_place[place]} are the same file on Windows"
    folders: set[str] = set()
    for place in path_by_place:
        folder = place.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    for place in sorted(folders & path_by_place.keys()):
        yield path_by_place[place], "is both a file and a folder on Windows"
