"""Windows and C headers from mingw-w64, and C++ headers from libc++, made to suit clang-cl's MSVC target."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from real_build.debian import Debian
from real_build.folders import HERE, copy, files_in, write

# Spelled as in the Windows SDK, which is how programs include them.
_MIXED_CASE = ("BaseTsd", "DbgHelp", "Psapi", "Windows", "WinSock2", "WS2tcpip")
_POSIX_ONLY = ("pthread*.h", "sched.h", "semaphore.h", "unistd.h")
# mingw-w64's headers keep their GCC branches under private names; other code sees only _MSC_VER.
_COMPILER_MACRO = re.compile(r"\b_+(GNUC(?:_MINOR|_PATCHLEVEL)?__|MSC_VER\b|MINGW(?:32|64)__)")
_PRELUDE = """\
#define __MW_GNUC__ 4
#define __MW_GNUC_MINOR__ 2
#define __MW_GNUC_PATCHLEVEL__ 1
#define __MW_MINGW32__ 1
#define __MW_MINGW64__ 1
#ifndef _UCRT
#define _UCRT
#endif
#define __USE_MINGW_ANSI_STDIO 0
#define __CRT__NO_INLINE 1
"""
_KEYWORD_MACRO = (
    r"(?m)^#\s*define (__int(8|16|32|64)|__ptr(32|64)|__unaligned|__w64|__forceinline|_inline)\b.*"
)
_LIBCXX_SETTINGS = """
#ifndef _HAS_EXCEPTIONS
#define _HAS_EXCEPTIONS 1
#endif
/* clang's own stddef.h is found first, and is enough. */
#define _LIBCPP_STDDEF_H
#include <stddef.h>
/* rocThrust assumes both an old libc++ and Microsoft's STL. */
#define _VSTD std
#if defined(__cplusplus) && !defined(_UNWRAPPED_DECLARED)
#define _UNWRAPPED_DECLARED
extern "C++" { namespace std { template <class T> using _Unwrapped_t = T; } }
#endif
"""


def _edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text(encoding="latin-1"))
    if not count:
        raise SystemExit(f"{path.name} has changed: it no longer matches {pattern}. Update {__file__}.")
    write(path, text)


def c_headers(debian: Debian, omp_header: Path, into: Path) -> None:
    with TemporaryDirectory() as scratch:
        copy(
            debian.unpack("trixie", ["mingw-w64-common"], Path(scratch)) / "usr/share/mingw-w64/include", into
        )
    for path in files_in(into):
        write(path, _COMPILER_MACRO.sub(r"__MW_\1", path.read_text(encoding="latin-1")))
    for path in [path for pattern in _POSIX_ONLY for path in into.glob(pattern)]:
        path.unlink()
    for name in ("pthread_time.h", "pthread_signal.h", "intrin.h"):
        write(into / name, "")
    _edit(into / "_mingw_mac.h", r"\A", _PRELUDE)
    _edit(into / "_mingw.h", _KEYWORD_MACRO, "")
    _edit(into / "_mingw.h", r"(?m)^# ifdef __declspec", "# if 1")
    # Microsoft's headers have no pid_t, so Python's pyconfig.h defines it as an int.
    _edit(into / "sys/types.h", r"typedef _pid_t\s+pid_t;", "typedef int pid_t;")
    # Microsoft's _alloca is a function, which programs may declare again.
    _edit(into / "malloc.h", r"#define _alloca\(x\).*", "void *__cdecl _alloca(size_t);")
    _edit(into / "fcntl.h", r"\Z", "\n#include <share.h>\n#include <sys/stat.h>\n")
    declaration = '\n#ifdef __cplusplus\nextern "C"\n#endif\nint __cdecl ___mb_cur_max_l_func(_locale_t);\n'
    _edit(into / "stdlib.h", r"\Z", declaration)
    write(into / "psdk_inc/intrin-impl.h", "#pragma once\n#include <intrin.h>\n")
    copy(HERE / "runtime/include", into)
    copy(omp_header, into / "omp.h")
    for name in _MIXED_CASE:
        write(into / f"{name}.h", f"#include <{name.lower()}.h>\n")


def cxx_headers(debian: Debian, into: Path) -> None:
    with TemporaryDirectory() as scratch:
        copy(
            debian.unpack("trixie", ["libc++-22-dev"], Path(scratch)) / "usr/lib/llvm-22/include/c++/v1", into
        )
    _edit(into / "__config_site", "THREAD_API_WIN32 0", "THREAD_API_WIN32 1")
    _edit(into / "__config_site", "TIME_ZONE_DATABASE 1", "TIME_ZONE_DATABASE 0")
    _edit(into / "__config_site", r"\Z", _LIBCXX_SETTINGS)
    _edit(into / "__locale_dir/support/windows.h", "::_strtold_l", "::_strtod_l")
    # libc++ leaves the C++ overloads to Microsoft's math.h and stdlib.h, which these are not.
    for path in (into / "math.h", into / "stdlib.h", *into.glob("__math/*.h")):
        write(path, re.sub(r"_LIBCPP_MSVCRT\b", "_LIBCPP_REAL_UCRT", path.read_text(encoding="latin-1")))
