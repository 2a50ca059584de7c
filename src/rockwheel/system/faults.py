"""Turns the operating system's errors into errors that name a cause and a fix."""

import errno
import shutil
from pathlib import Path

from rockwheel.core.errors import HostError, RockwheelError, UsageError

_NEARLY_FULL_BYTES = 1 << 20
_FREE_SPACE = "Free some space and run again; finished work is kept."

_DISK_FULL = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))
_ACCESS_REFUSED = (errno.EACCES, errno.EPERM, errno.EROFS)
_WRONG_PATH = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST)
_WINDOWS_DISK_FULL = (39, 112, 1295)  # ERROR_HANDLE_DISK_FULL, ERROR_DISK_FULL, ERROR_DISK_QUOTA_EXCEEDED
_WINDOWS_FILE_IN_USE = (32, 33)  # ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION
_WINDOWS_PATH_TOO_LONG = 206  # ERROR_FILENAME_EXCED_RANGE


def blame_full_disk(error: RockwheelError, folder: Path) -> RockwheelError:
    """Return an error that blames the disk if `folder` has no space left, and otherwise `error` itself.

    Tools fail in many ways on a full disk, and few of them say so.
    """
    try:
        free_bytes = shutil.disk_usage(folder).free
    except OSError:
        return error
    if free_bytes >= _NEARLY_FULL_BYTES:
        return error
    return HostError(
        f"The disk is full: {folder} has {free_bytes >> 10} KiB left.\n{error.message}", _FREE_SPACE
    )


def explain_os_error(error: OSError) -> RockwheelError:
    """Return the error to show for a failed system call. Only a wrong path counts as the user's mistake."""
    path = error.filename2 or error.filename
    reason = error.strerror or error
    detail = f"{path}: {reason}." if path else f"{reason}."
    windows_code = getattr(error, "winerror", None)
    if error.errno in _DISK_FULL or windows_code in _WINDOWS_DISK_FULL:
        return HostError(f"The disk is full. {detail}", _FREE_SPACE)
    if windows_code in _WINDOWS_FILE_IN_USE:
        return HostError(f"Another program holds a file open. {detail}", "Close that program and run again.")
    if error.errno in _ACCESS_REFUSED:
        return HostError(
            f"Access is refused. {detail}",
            "Make it writable, close any program that has it open, or choose another folder.",
        )
    if error.errno == errno.ENAMETOOLONG or windows_code == _WINDOWS_PATH_TOO_LONG:
        return HostError(f"A path is too long. {detail}", "Use shorter folders; see `rockwheel doctor`.")
    if error.errno in _WRONG_PATH:
        return UsageError(detail, "Check that path: it is absent, or a file stands where a folder should.")
    return HostError(detail, "Check the disk or network drive that holds it, then run again.")
