"""Tells whether torch.distributed was built, and does no more."""

from .. import _C


def is_available() -> bool:
    return hasattr(_C, "libuv_version")


def is_gloo_available() -> bool:
    return hasattr(_C, "has_gloo")
