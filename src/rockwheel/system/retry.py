"""Repeats an action after a failure that may pass by itself."""

import errno
import sys
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

Result = TypeVar("Result")


def _is_held_open(error: Exception) -> bool:
    """Return whether the error may mean that another program has a file open."""
    if isinstance(error, PermissionError):
        return True
    # Windows lists a deleted file in its folder until the last program has closed it.
    return sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.ENOTEMPTY


def retry(
    action: Callable[[], Result],
    pauses: Iterable[float] = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6),
    is_temporary: Callable[[Exception], bool] = _is_held_open,
) -> Result:
    """Call `action`, and after each temporary error wait for the next of `pauses` (in seconds) and call it again.

    The defaults outlast a virus scanner that has a file open. Once the pauses run out, the error is raised.
    """
    remaining_pauses = iter(pauses)
    while True:
        try:
            return action()
        except Exception as error:
            pause = next(remaining_pauses, None) if is_temporary(error) else None
            if pause is None:
                raise
        time.sleep(pause)
