"""Lets psutil name a process. It asks NtQuerySystemInformation in a way that Wine 8 does not know."""

import ctypes

import psutil

kernel32 = ctypes.WinDLL("kernel32")


def program_of(pid):
    query_limited_information = 0x1000
    name, size = ctypes.create_unicode_buffer(1024), ctypes.c_ulong(1024)
    process = kernel32.OpenProcess(query_limited_information, False, pid)
    kernel32.QueryFullProcessImageNameW(process, 0, name, ctypes.byref(size))
    kernel32.CloseHandle(process)
    return name.value


psutil._pswindows.cext.proc_exe = program_of
