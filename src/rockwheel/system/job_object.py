"""Windows' way to end a program with all that it started, even when we are killed ourselves."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen

if sys.platform == "win32":
    from ctypes.wintypes import HANDLE

    CREATE_SUSPENDED = 0x4
    _SET_QUOTA_TERMINATE_AND_RESUME = 0x100 | 0x1 | 0x800
    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_CLOSE, _BREAKAWAY_OK = 0x2000, 0x800
    _LIMITS = struct.Struct("2qI2NIN2I6Q4N")  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = HANDLE

    def _checked(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    @contextmanager
    def _closing(result: int | None) -> Iterator[HANDLE]:
        handle = HANDLE(_checked(result))
        try:
            yield handle
        finally:
            _kernel32.CloseHandle(handle)

    def _limit(job: HANDLE, flags: int) -> None:
        limits = _LIMITS.pack(0, 0, flags, *[0] * 16)
        _checked(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)))

    @contextmanager
    def confined(process: "Popen[bytes]") -> Iterator[None]:
        """Resume a process that was created suspended. If it outlasts the block, its descendants end too."""
        with _closing(_kernel32.CreateJobObjectW(None, None)) as job:
            _limit(job, _KILL_ON_CLOSE | _BREAKAWAY_OK)
            with _closing(_kernel32.OpenProcess(_SET_QUOTA_TERMINATE_AND_RESUME, False, process.pid)) as own:
                _checked(_kernel32.AssignProcessToJobObject(job, own))
                ctypes.WinDLL("ntdll").NtResumeProcess(own)
            yield
            if process.poll() is not None:
                _limit(job, _BREAKAWAY_OK)  # what is left lives on, such as a compiler cache's server
