"""Turns the operating system's errors into ours."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path

from rockwheel.core.errors import HostError, RockwheelError, UsageError

_AS_GOOD_AS_FULL = 1 << 20
_FREE_SPACE = "Free some space and run again; finished work is kept."
_HELD_OPEN, _DISK_FULL, _TOO_LONG = (32, 33), (39, 112), (206,)


def blame_full_disk(error: RockwheelError, folder: Path) -> RockwheelError:
    """Tools fail in many ways on a full disk, and few of them say so."""
    with suppress(OSError):
        if (free := shutil.disk_usage(folder).free) < _AS_GOOD_AS_FULL:
            return HostError(
                f"The disk is full: {folder} has {free >> 10} KiB left.\n{error.message}", _FREE_SPACE
            )
    return error


def explain_os_error(error: OSError) -> RockwheelError:
    what = (
        ": ".join(map(str, filter(None, (error.filename2 or error.filename, error.strerror or error)))) + "."
    )
    windows_code = getattr(error, "winerror", None)
    if error.errno in (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", -1)) or windows_code in _DISK_FULL:
        return HostError(f"The disk is full. {what}", _FREE_SPACE)
    if windows_code in _HELD_OPEN:
        return HostError(f"Another program holds a file open. {what}", "Close that program and run again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return HostError(
            f"Access is refused. {what}",
            "Make it writable, close any program that has it open, or choose another folder.",
        )
    if error.errno == errno.ENAMETOOLONG or windows_code in _TOO_LONG:
        return HostError(f"A path is too long. {what}", "Use shorter folders; see `rockwheel doctor`.")
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST):
        return UsageError(what, "Check that path: it is absent, or a file stands where a folder should.")
    return HostError(what, "Check the disk or network drive that holds it, then run again.")
