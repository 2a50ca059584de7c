"""Tells what the HIP runtime knows of GPUs."""

from .. import _C


def device_count() -> int:
    return int(_C.device_count())


def is_available() -> bool:
    return device_count() > 0
