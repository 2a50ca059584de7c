"""Every name can be installed safely on Windows."""

import re
from collections.abc import Iterator

from rockwheel.checks.evidence import Evidence, Results
from rockwheel.checks.inventory import Inventory
from rockwheel.core.findings import Finding

_MAX_PATH = 259
_ORDINARY_PREFIX = "C:\\Users\\username\\AppData\\Local\\Programs\\Python\\Python312\\Lib\\site-packages\\"
_RULES = (
    (r"^/|^[a-z]:", "is an absolute path"),
    (r"(^|[/\\])\.\.([/\\]|$)", "climbs out of the install folder"),
    (r'[<>:"|?*\\\x00-\x1f]', "has a character that Windows forbids in a name"),
    (
        r"(^|/)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|/|$)",
        "uses a name reserved for a device",
    ),
    (r"[. /]/|[. ]$|^$", "has a name that is empty, or ends in a dot or a space"),
    (r"(^|/)[^/]{256}", "has a name of more than 255 characters"),
    (r"^[^/]+\.data/(?!(purelib|platlib|headers|scripts|data)/|$)", "is in no known folder under .data"),
)
_FAULTS = [(re.compile(pattern, re.IGNORECASE), fault) for pattern, fault in _RULES]


def check(evidence: Evidence) -> Results:
    inventory = evidence.inventory
    for path, fault in (*_unsafe(inventory), *_colliding(inventory)):
        yield Finding("bad-path", "error", path, path, f"{path} {fault}.", "Rename it, or leave it out.")
    room = _MAX_PATH - len(_ORDINARY_PREFIX)
    if long := [member for member in inventory.members if _length(member.installed) > room]:
        longest = max(long, key=lambda member: _length(member.installed))
        length = _length(longest.installed)
        others = f" {len(long) - 1} more paths are too long as well." if long[1:] else ""
        message = (
            f"{longest.path} has {length} characters. Unless long paths are on, it installs only under "
            f"a prefix of at most {max(0, _MAX_PATH - length)}, and an ordinary one has "
            f"{len(_ORDINARY_PREFIX)}.{others}"
        )
        fix = f"Keep paths in the wheel to {room} characters."
        yield Finding("bad-path", "warning", longest.path, longest.path, message, fix)


def _length(path: str) -> int:
    return len(path.encode("utf-16-le", "surrogatepass")) // 2


def _unsafe(inventory: Inventory) -> Iterator[tuple[str, str]]:
    for path in (*inventory.folders, *(member.path for member in inventory.members)):
        for pattern, fault in _FAULTS:
            if pattern.search(path):
                yield path, fault
                break


def _colliding(inventory: Inventory) -> Iterator[tuple[str, str]]:
    files: dict[str, str] = {}
    for member in inventory.members:
        key = member.installed.lower()
        if key not in files:
            files[key] = member.path
        elif files[key] == member.path:
            yield member.path, "is in the archive twice"
        else:
            yield member.path, f"and {files[key]} are the same file on Windows"
    folders: set[str] = set()
    for key in files:
        while (key := key.rpartition("/")[0]) and key not in folders:
            folders.add(key)
    for key in sorted(folders & files.keys()):
        yield files[key], "is both a file and a folder on Windows"
