"""No shipped CMake or pkg-config file names a library or a folder on the machine that built it."""

import posixpath
import re

from rockwheel.core.findings import Finding
from rockwheel.verification.distributions.scan import LARGE_BYTES
from rockwheel.verification.wheel_set import Results, WheelSet, some

_ABSOLUTE = re.compile(r"""(?:^|(?<=[\s"';(=>,])|(?<=-[IL]))(?:[A-Za-z]:[/\\]|/(?=\w))[^"';)>\n$*]{0,300}""")
_IS_USED = re.compile(r"\.(?:lib|dll|a|so)\b|/include\b", re.IGNORECASE)
_ONLY_A_HINT = re.compile(r"\s*#|.*\b(?:EXISTS|PATHS|HINTS|message|find_\w+)\b|\s*/\S*\s*\)?$")
_EVERYWHERE = re.compile(r"/(?:usr|opt)/|[A-Z]:[/\\]+Windows[/\\]", re.IGNORECASE)


def check(wheels: WheelSet) -> Results:
    for path, size in wheels.wheel.files.items():
        name = posixpath.basename(path) if path.endswith((".cmake", ".pc")) else None
        if not name or name.startswith("Find") or size > LARGE_BYTES:  # a Find module lists places to try
            continue
        lines = wheels.wheel.read(path).decode("utf-8", "replace").splitlines()
        found = (place for line in lines if not _ONLY_A_HINT.match(line) for place in _ABSOLUTE.findall(line))
        if places := [it for it in dict.fromkeys(found) if _IS_USED.search(it) and not _EVERYWHERE.match(it)]:
            message = f"{path} names {some(places, 2)}, which only the build machine has."
            fix = "Give the path from ${CMAKE_CURRENT_LIST_DIR}, or link an imported target in its place."
            yield Finding("build-path", "warning", path, name, message, fix, cause="paths")
