"""Checks the files that other projects compile against: C and C++ headers, and CMake and pkg-config files."""

import posixpath
import re
from collections import defaultdict

from rockwheel.core.findings import Finding
from rockwheel.verification.distributions.scan import LARGE_BYTES
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INCLUDE_GUARD = re.compile(rb"\s*(?:#\s*pragma once\s*)?#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_DIRECTIVE = re.compile(rb'#[ \t]*(?:(if)|(endif)|include[ \t]*[<"]([\w./+-]+))')
_MAX_HEADERS_READ = 2000
_MAX_HEADER_BYTES = 64 << 20

_ABSOLUTE_PATH = re.compile(
    r"""(?:^|(?<=[\s"';(=>,])|(?<=-[IL]))"""  # it starts a line, a word or the value of -I or -L,
    r"""(?:[A-Za-z]:[/\\]|/(?=\w))"""  # has a drive or a slash,
    r"""[^"';)>\n$*]{0,300}"""  # and runs to a quote, a separator or a variable
)
_LIBRARY_OR_INCLUDE = re.compile(r"\.(?:lib|dll|a|so)\b|/include\b", re.IGNORECASE)
# A comment, a test, a message or a list of places to search does no harm if the path is absent.
_HARMLESS_LINE = re.compile(r"\s*#|.*\b(?:EXISTS|PATHS|HINTS|message|find_\w+)\b|\s*/\S*\s*\)?$")
_ON_EVERY_MACHINE = re.compile(r"/(?:usr|opt)/|[A-Z]:[/\\]+Windows[/\\]", re.IGNORECASE)


def check_headers(wheels: WheelSet) -> Results:
    """Warn if a shipped header always includes a header of its own project that did not ship."""
    wheel = wheels.wheel
    absent = _absent_headers(wheels)
    if not absent:
        return
    # The scan saw every #include. Only the suspects are read again, to see under which conditions.
    suspects = [member for member in wheel.members.values() if not absent.isdisjoint(member.includes.split())]
    includers = defaultdict(list)
    for member in suspects[:_MAX_HEADERS_READ]:
        for header in absent & _unconditional_includes(wheel.read(member.path, _MAX_HEADER_BYTES)):
            includers[header.decode()].append(member.path)
    for name, (first, *others) in sorted(includers.items()):
        who = f"{first} and {len(others)} more include" if others else f"{first} includes"
        message = f"{who} {name}, which is not in the wheel."
        fix = "Install that header too, or leave out those that include it."
        yield Finding("missing-header", "warning", first, name, message, fix, cause="headers")


def check_build_paths(wheels: WheelSet) -> Results:
    """Warn if a CMake or pkg-config file names a library or an include folder on the machine that built it."""
    for path, size in wheels.wheel.files.items():
        if not path.endswith((".cmake", ".pc")) or size > LARGE_BYTES:
            continue
        name = posixpath.basename(path)
        if name.startswith("Find"):  # a Find module lists places to try
            continue
        build_paths = _build_machine_paths(wheels.wheel.read(path).decode("utf-8", "replace"))
        if build_paths:
            message = f"{path} names {short_list(build_paths, 2)}, which only the build machine has."
            fix = "Give the path from ${CMAKE_CURRENT_LIST_DIR}, or link an imported target in its place."
            yield Finding("build-path", "warning", path, name, message, fix, cause="paths")


def _absent_headers(wheels: WheelSet) -> set[bytes]:
    """Return the included names that start with one of the wheel's own include folders and did not ship."""
    included = set(b" ".join(member.includes for member in wheels.wheel.members.values()).split())
    if not included:
        return set()
    shipped = {path.lower().partition("/include/")[2] for path in wheels.wheel.files}
    own_folders = {header.partition("/")[0] for header in shipped if "/" in header}
    absent = set()
    for name in included:
        header = name.decode().lower()
        folder, slash, _ = header.partition("/")
        if (
            slash
            and folder in own_folders
            and header not in shipped
            and not _may_ship_elsewhere(wheels, header)
        ):
            absent.add(name)
    return absent


def _may_ship_elsewhere(wheels: WheelSet, header: str) -> bool:
    """Return whether the wheel or a dependency has this header under any folder, or its name is relative."""
    if ".." in header:
        return True
    for distribution in (wheels.wheel, *wheels.neighbours.declared):
        if any(
            path.lower().endswith(f"/{header}") for path in distribution.named(posixpath.basename(header))
        ):
            return True
    return False


def _unconditional_includes(source: bytes) -> set[bytes]:
    """Return the names that a header includes under no condition but its include guard."""
    source = _COMMENT.sub(b"", source)
    guard_depth = 1 if _INCLUDE_GUARD.match(source) else 0
    depth = 0
    names = set()
    for is_if, is_endif, name in _DIRECTIVE.findall(source):
        if is_if:
            depth += 1
        elif is_endif:
            depth -= 1
        elif depth <= guard_depth:
            names.add(name)
    return names


def _build_machine_paths(text: str) -> list[str]:
    """Return the absolute paths of libraries and include folders that a CMake or pkg-config file relies on."""
    paths = []
    for line in text.splitlines():
        if not _HARMLESS_LINE.match(line):
            paths += _ABSOLUTE_PATH.findall(line)
    used = (path for path in dict.fromkeys(paths) if _LIBRARY_OR_INCLUDE.search(path))
    return [path for path in used if not _ON_EVERY_MACHINE.match(path)]
