"""Reads the change time of files on Windows, which Python's `stat` does not give.

NTFS moves a file's change time at every write, even if the program then restores the modification time.
Python reports the creation time as `st_ctime`, so this module asks Windows itself.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes
from typing import NamedTuple

from rockwheel.system.files import any_length

_LIST_DIRECTORY, _READ_ATTRIBUTES = 0x1, 0x80
_SHARE_EVERYTHING = 0x7
_OPEN_EXISTING = 3
_ALLOW_FOLDERS = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
_INVALID_HANDLE = wintypes.HANDLE(-1).value
_NO_MORE_FILES, _NO_SUCH_FILE = 0x80000006, 0xC000000F
_FILE_DIRECTORY_INFORMATION, _FILE_NETWORK_OPEN_INFORMATION = 1, 34
# The next entry's offset, the modification and change times, the size, the attributes and the name's length.
_DIRECTORY_ENTRY = struct.Struct("<I20xqqq8xII")
# The modification and change times, the size and the attributes.
_FILE_DETAILS = struct.Struct("<16xqq8xqI4x")
_TICKS_BEFORE_1970 = 116_444_736_000_000_000

_IoStatusBlock = ctypes.c_size_t * 2


class FileStatus(NamedTuple):
    """Holds the fields of `os.stat_result` that a signature needs, with the change time as POSIX has it."""

    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int
    st_file_attributes: int


def _parse_entries(batch: bytes) -> Iterator[tuple[str, FileStatus]]:
    """Yield the names and statuses in a chain of FILE_DIRECTORY_INFORMATION structures."""
    offset = 0
    while True:
        step, modified, changed, size, attributes, name_size = _DIRECTORY_ENTRY.unpack_from(batch, offset)
        name_start = offset + _DIRECTORY_ENTRY.size
        name = batch[name_start : name_start + name_size].decode("utf-16-le", "surrogatepass")
        if name not in (".", ".."):
            yield name, FileStatus(size, _nanoseconds(modified), _nanoseconds(changed), attributes)
        if step == 0:
            return
        offset += step


def _nanoseconds(ticks: int) -> int:
    """Convert Windows' 100-nanosecond ticks since 1601 to nanoseconds since 1970."""
    return (ticks - _TICKS_BEFORE_1970) * 100


if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateFileW.restype = wintypes.HANDLE
    _ntdll = ctypes.WinDLL("ntdll")
    _ntdll.NtQueryDirectoryFile.restype = _ntdll.NtQueryInformationFile.restype = wintypes.ULONG
    _ntdll.RtlNtStatusToDosError.argtypes = [wintypes.ULONG]

    def stat(path: str) -> FileStatus:
        """Return the status of a file or folder, following links."""
        buffer = ctypes.create_string_buffer(_FILE_DETAILS.size)
        with _opened(path, _READ_ATTRIBUTES) as handle:
            result = _ntdll.NtQueryInformationFile(
                handle, _IoStatusBlock(), buffer, len(buffer), _FILE_NETWORK_OPEN_INFORMATION
            )
        if result:
            raise _error(_ntdll.RtlNtStatusToDosError(result), path)
        modified, changed, size, attributes = _FILE_DETAILS.unpack(buffer)
        return FileStatus(size, _nanoseconds(modified), _nanoseconds(changed), attributes)

    def list_folder(folder: str) -> dict[str, FileStatus]:
        """Return the status of each entry by its name. No entry is opened, and no link is followed."""
        entries: dict[str, FileStatus] = {}
        buffer = ctypes.create_string_buffer(1 << 16)
        with _opened(folder, _LIST_DIRECTORY) as handle:
            while True:
                result = _ntdll.NtQueryDirectoryFile(
                    *(handle, None, None, None, _IoStatusBlock()),
                    *(buffer, len(buffer), _FILE_DIRECTORY_INFORMATION, False, None, False),
                )
                if result in (_NO_MORE_FILES, _NO_SUCH_FILE):
                    return entries
                if result:
                    raise _error(_ntdll.RtlNtStatusToDosError(result), folder)
                entries.update(_parse_entries(buffer.raw))

    @contextmanager
    def _opened(path: str, access: int) -> Iterator[wintypes.HANDLE]:
        """Open a file or folder without keeping any other program from it."""
        name = os.fspath(any_length(path))
        handle = _kernel32.CreateFileW(
            name, access, _SHARE_EVERYTHING, None, _OPEN_EXISTING, _ALLOW_FOLDERS, None
        )
        if handle == _INVALID_HANDLE:
            raise _error(ctypes.get_last_error(), path)
        try:
            yield wintypes.HANDLE(handle)
        finally:
            _kernel32.CloseHandle(wintypes.HANDLE(handle))

    def _error(windows_code: int, path: str) -> OSError:
        return OSError(0, ctypes.FormatError(windows_code), path, windows_code)
