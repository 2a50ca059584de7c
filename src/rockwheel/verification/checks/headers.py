"""A shipped header includes no header of its own project that did not ship."""

import re
from collections import defaultdict

from rockwheel.core.findings import Finding
from rockwheel.verification.distributions.scan import LARGE_BYTES
from rockwheel.verification.wheel_set import Results, WheelSet

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_GUARD = re.compile(rb"\s*(?:#\s*pragma once\s*)?#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_DIRECTIVE = re.compile(rb'#[ \t]*(?:(if)|(endif)|include[ \t]*[<"]([\w./+-]+))')
_MAX_READS = 2000


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    headers = [member for member in wheel.members.values() if member.includes]
    if not headers:
        return
    shipped = {path.lower().partition("/include/")[2] for path in wheel.files}
    projects = {path.partition("/")[0] for path in shipped if "/" in path}
    included = map(bytes.decode, set(b" ".join(member.includes for member in headers).split()))
    own = (name for name in included if "/" in name and name.lower().partition("/")[0] in projects)
    absent = {name.encode() for name in own if name.lower() not in shipped and not _ships(wheels, name)}
    if not absent:
        return
    includers = defaultdict(list)
    for member in [each for each in headers if not absent.isdisjoint(each.includes.split())][:_MAX_READS]:
        for name in absent & _certain_includes(wheel.read(member.path, 64 * LARGE_BYTES)):
            includers[name.decode()].append(member.path)
    for header, (first, *rest) in sorted(includers.items()):
        who = f"{first} and {len(rest)} more include" if rest else f"{first} includes"
        message = f"{who} {header}, which is not in the wheel."
        fix = "Install that header too, or leave out those that include it."
        yield Finding("missing-header", "warning", first, header, message, fix, cause="headers")


def _ships(wheels: WheelSet, header: str) -> bool:
    """In any include folder, or beside the header that names it."""
    header = header.lower()
    name = header.rpartition("/")[2]
    paths = (path for each in (wheels.wheel, *wheels.neighbours.declared) for path in each.named(name))
    return ".." in header or any(path.lower().endswith(f"/{header}") for path in paths)


def _certain_includes(source: bytes) -> set[bytes]:
    """Those under no condition but the include guard."""
    source = _COMMENT.sub(b"", source)
    depth, names = -1 if _GUARD.match(source) else 0, set()
    for opens, closes, name in _DIRECTIVE.findall(source):
        depth += bool(opens) - bool(closes)
        if name and depth <= 0:
            names.add(name)
    return names
