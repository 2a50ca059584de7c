"""Gives a place in a wheel one spelling, whether it comes from a setting, a wheel's member or CMake's manifest.

A *wheel path* is relative to site-packages, like `torch/lib/c10.dll`. A file that is installed elsewhere starts
with its scheme in angle brackets, like `<scripts>/torchrun`. Site-packages itself is the empty string.
"""

import posixpath
import re

from rockwheel.formats.cmake.skbuild_internals import split_staged_path

_SCHEME_IN_SETTING = re.compile(r"\$\{SKBUILD_(?P<variable>[A-Z]+)_DIR\}|/(?P<folder>\w+)")


def from_setting(destination: str) -> str:
    """Convert a destination in scikit-build-core's settings, such as `torch` or `${SKBUILD_DATA_DIR}/share`."""
    scheme = _SCHEME_IN_SETTING.match(destination)
    if scheme is None:
        return _normalise(destination)
    return _in_scheme(scheme["variable"] or scheme["folder"], destination[scheme.end() :])


def from_member(member: str) -> str:
    """Convert the name of a wheel's member, such as `torch-2.14.data/scripts/torchrun`."""
    top_folder, _, rest = member.partition("/")
    if not top_folder.endswith(".data"):
        return member
    scheme, _, rest = rest.partition("/")
    return _in_scheme(scheme, rest)


def from_staging(absolute_path: str) -> str | None:
    """Convert a path in the folder that the backend has CMake install into. Return None for any other path."""
    staged = split_staged_path(absolute_path)
    return _in_scheme(*staged) if staged else None


def join(folder: str, name: str) -> str:
    """Return the wheel path of `name` in `folder`, with any `.` and `..` resolved."""
    return _normalise(f"{folder}/{name}")


def relative(path: str, folder: str) -> str | None:
    """Return `path` relative to `folder`, ignoring letter case: empty for the folder itself, and None if outside."""
    path, folder = path.rstrip("/"), folder.rstrip("/")
    if not folder:
        return path
    if f"{path.lower()}/".startswith(f"{folder.lower()}/"):
        return path[len(folder) + 1 :]
    return None


def _in_scheme(scheme: str, path: str) -> str:
    if scheme.lower() in ("platlib", "purelib"):
        return _normalise(path)
    return f"<{scheme.lower()}>/{_normalise(path)}"


def _normalise(path: str) -> str:
    normal = posixpath.normpath(path.strip("/"))
    return "" if normal == "." else normal
