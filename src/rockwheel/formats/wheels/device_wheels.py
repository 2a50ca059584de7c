"""The names of the wheels and extras that a split makes, as AMD spells them."""

import re

from packaging.utils import canonicalize_name

ALL_DEVICES = "device-all"
_DEVICE_PROJECT = re.compile(r"amd-(.+)-device-(gfx[0-9a-z-]+)")
_FAMILY_NAMES = {"gfx11xx": "gfx11", "gfx120x": "gfx12-0"}


def device_project(project: str, target_or_family: str) -> str:
    return canonicalize_name(f"amd-{project}-device-{_FAMILY_NAMES.get(target_or_family, target_or_family)}")


def host_project(project: str) -> str:
    """`torch` for `amd-torch-device-gfx1201`, and for `torch` itself."""
    name = canonicalize_name(project)
    match = _DEVICE_PROJECT.fullmatch(name)
    return match[1] if match else name


def is_device_project(project: str) -> bool:
    return host_project(project) != canonicalize_name(project)
