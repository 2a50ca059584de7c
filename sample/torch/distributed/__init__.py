"""Only says whether it was built."""

from .. import _C


def is_available() -> bool:
    return hasattr(_C, "libuv_version")


def is_gloo_available() -> bool:
    return hasattr(_C, "has_gloo")
