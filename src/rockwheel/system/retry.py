"""Tries again after a failure that may pass."""

import errno
import sys
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

Result = TypeVar("Result")


def _is_held_open(error: Exception) -> bool:
    # Windows lists a deleted file in its folder until the last program lets go of it.
    lingering = sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.ENOTEMPTY
    return lingering or isinstance(error, PermissionError)


def retry(
    action: Callable[[], Result],
    pauses: Iterable[float] = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6),
    is_temporary: Callable[[Exception], bool] = _is_held_open,
) -> Result:
    """By default, while another program, usually a virus scanner, holds a file open."""
    remaining = iter(pauses)
    while True:
        try:
            return action()
        except Exception as error:
            if not is_temporary(error) or (pause := next(remaining, None)) is None:
                raise
        time.sleep(pause)
