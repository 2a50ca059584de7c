"""Confines a program to a Windows job object, so that all it starts ends with it, even if we are killed."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen

if sys.platform == "win32":
    from ctypes.wintypes import HANDLE

    CREATE_SUSPENDED = 0x4
    _PROCESS_ACCESS = 0x100 | 0x1 | 0x800  # PROCESS_SET_QUOTA, PROCESS_TERMINATE and PROCESS_SUSPEND_RESUME
    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_CLOSE = 0x2000
    _BREAKAWAY_OK = 0x800
    _LIMITS = struct.Struct("2qI2NIN2I6Q4N")  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = HANDLE
    _kernel32.OpenProcess.restype = HANDLE

    def _checked(result: int | None) -> int:
        """Return a Windows function's result, or raise OSError if it says that the call failed."""
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    @contextmanager
    def _closing(result: int | None) -> Iterator[HANDLE]:
        """Yield the handle that a Windows function returned, and close it afterwards."""
        handle = HANDLE(_checked(result))
        try:
            yield handle
        finally:
            _kernel32.CloseHandle(handle)

    def _set_limit_flags(job: HANDLE, flags: int) -> None:
        """Set the job's LimitFlags, which is the structure's third field, and no other limit."""
        limits = _LIMITS.pack(0, 0, flags, *[0] * 16)
        _checked(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)))

    @contextmanager
    def confined(process: "Popen[bytes]") -> Iterator[None]:
        """Resume a process that was created suspended. If it outlasts the block, its descendants end too."""
        with _closing(_kernel32.CreateJobObjectW(None, None)) as job:
            _set_limit_flags(job, _KILL_ON_CLOSE | _BREAKAWAY_OK)
            with _closing(_kernel32.OpenProcess(_PROCESS_ACCESS, False, process.pid)) as handle:
                _checked(_kernel32.AssignProcessToJobObject(job, handle))
                ctypes.WinDLL("ntdll").NtResumeProcess(handle)
            yield
            if process.poll() is not None:
                # The program ended by itself, so what it left, such as a compiler cache's server, may live on.
                _set_limit_flags(job, _BREAKAWAY_OK)
