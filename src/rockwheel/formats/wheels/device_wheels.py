"""Names the projects and extras of a split wheel, in AMD's spelling.

A split turns one wheel into a host wheel, which keeps the project's name, and a device wheel for each GPU
target or family. For torch on gfx1201 the device wheel's project is `amd-torch-device-gfx1201`.
"""

import re

from packaging.utils import canonicalize_name

ALL_DEVICES = "device-all"
"""This extra of a host wheel requires all of its device wheels."""

_DEVICE_PROJECT = re.compile(r"amd-(?P<host>.+)-device-gfx[0-9a-z-]+")
_AMD_FAMILY_NAMES = {"gfx11xx": "gfx11", "gfx120x": "gfx12-0"}


def device_project(project: str, target_or_family: str) -> str:
    """Return the name of the project that holds `project`'s GPU code for a target or a family of targets."""
    device = _AMD_FAMILY_NAMES.get(target_or_family, target_or_family)
    return canonicalize_name(f"amd-{project}-device-{device}")


def host_project(project: str) -> str:
    """Return the normalised name of the host project: `torch` for both `amd-torch-device-gfx1201` and `torch`."""
    name = canonicalize_name(project)
    match = _DEVICE_PROJECT.fullmatch(name)
    return match["host"] if match else name


def is_device_project(project: str) -> bool:
    """Return whether this is the name of a device wheel's project."""
    return host_project(project) != canonicalize_name(project)
