"""Runs one compile for CMake. A build copies this script into its work folder.

The launcher does four things:

- It makes the work folder's paths relative. Objects then hold no trace of that folder, and a compiler cache
  sees the same command in every folder.
- It sends the compile through ccache or sccache. The environment names the cache, so turning one on changes
  no command that ninja knows.
- It compiles a kernel file one target at a time, with the help of `kernel_passes`.
- It tells ninja about the headers that the compiler's own dependency file would leave out.

It starts for every compile, so it imports only `os` and `sys`. Even `subprocess` costs more than the rest.
Only a kernel, which takes seconds, loads more.
"""
# ruff: noqa: PTH100, PTH105, PTH107, PTH113, PTH116, PTH119, PTH120, PTH122, PTH123

import os
import sys

DEBUG_MAP = "debug-paths"
"""The work folder's response files of this name map the copy's paths to the checkout's."""
MODULES = "launcher"
"""This folder beside the script holds copies of the modules that it imports, under their package's path."""

_DEBUG_FLAGS = {"-g", "-g1", "-g2", "-g3", "-gcodeview", "-gline-tables-only", "-Z7", "/Z7"}
# These write into one .pdb file for many objects, which no cache can store.
_SHARED_PDB_FLAGS = {"-Zi", "/Zi", "-ZI", "/ZI"}
# ccache reads clang-cl's own spellings as "-o penmp", and compiles without OpenMP.
_OPENMP_FLAGS = {
    "openmp": "-clang:-fopenmp",
    "openmp:experimental": "-clang:-fopenmp",
    "openmp-": "-clang:-fno-openmp",
}
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".hip", ".cu")
_LARGEST_WRAPPER_SOURCE = 4096
_SCCACHE_GAVE_UP = 2  # sccache exits with 2 for "Compiler not supported", and with 1 for a compile error.


def _is_clang_cl(compiler: str) -> bool:
    return os.path.basename(compiler).lower().startswith("clang-cl")


def _with_relative_path(argument: str, work: str) -> str:
    """Make a path into the work folder relative. A macro's value stays, since the program may open it."""
    option, found, rest = argument.replace("\\", "/").partition(work)
    if not found or option.startswith(("-D", "/D")):
        return argument
    return option + os.path.relpath(work + rest).replace("\\", "/")


def _with_relative_includes(source: str, work: str) -> str:
    """Return the file to compile for `source`.

    CMake generates small sources that only include another by its absolute path. For such a source, write a
    twin that includes it by a relative path, and return the twin.
    """
    if source.startswith("..") or not os.path.isfile(source):
        return source
    status = os.stat(source)
    if status.st_size > _LARGEST_WRAPPER_SOURCE:
        return source
    with open(source, "rb") as file:
        text = file.read()
    absolute_include = b'#include "' + work.encode()
    if absolute_include not in text:
        return source

    stem, suffix = os.path.splitext(source)
    twin = f"{stem}.rel{suffix}"
    if not os.path.isfile(twin) or os.stat(twin).st_mtime_ns != status.st_mtime_ns:
        relative_work = os.path.relpath(work, os.path.dirname(source) or ".").replace("\\", "/")
        scratch = f"{stem}.{os.getpid()}"
        with open(scratch, "wb") as file:
            file.write(text.replace(absolute_include, f'#include "{relative_work}/'.encode()))
        # With today's date, ninja would take the twin for a file that was edited during the compile.
        os.utime(scratch, ns=(status.st_mtime_ns, status.st_mtime_ns))
        os.replace(scratch, twin)
    return twin


def portable_command(command: list[str], work: str) -> list[str]:
    """Rewrite CMake's compile command so that it is cacheable and the same in every work folder.

    `work` is the work folder, with forward slashes and a final one. A compile with debug information keeps
    its absolute paths, which a debugger needs, and gets the map that leads them to the checkout.
    """
    compiler = command[0]
    arguments = []
    for argument in command[1:]:
        if argument in _SHARED_PDB_FLAGS:
            arguments.append("-Z7")
        elif argument[1:] in _OPENMP_FLAGS and argument[0] in "-/" and _is_clang_cl(compiler):
            arguments.append(_OPENMP_FLAGS[argument[1:]])
        else:
            arguments.append(argument)

    if _DEBUG_FLAGS.isdisjoint(arguments):
        arguments = [_with_relative_path(argument, work) for argument in arguments]
        if arguments and arguments[-1].endswith(_SOURCE_SUFFIXES):
            arguments[-1] = _with_relative_includes(arguments[-1], work)
    elif "clang" in os.path.basename(compiler).lower():
        style = "cl" if _is_clang_cl(compiler) else "gnu"
        arguments.insert(0, f"@{work}{DEBUG_MAP}.{style}")
    return [compiler, *arguments]


def quote_for_windows(argument: str) -> str:
    """Quote an argument so that the C runtime of the started program reads it back unchanged."""
    if argument and not any(character in argument for character in ' \t"'):
        return argument
    # Backslashes are doubled only before a quotation mark, and that includes the closing one.
    pieces = [piece + piece[len(piece.rstrip("\\")) :] for piece in argument.split('"')]
    return '"' + '\\"'.join(pieces) + '"'


def _run(command: list[str]) -> int:
    """Run a command and return its exit code."""
    if sys.platform == "win32":
        return os.spawnv(os.P_WAIT, command[0], [quote_for_windows(argument) for argument in command])
    else:
        return os.spawnvp(os.P_WAIT, command[0], command)


def _configure_cache(command: list[str], is_kernel: bool) -> None:
    """Set the variables with which ccache and sccache return the right object for this command."""
    # In direct mode a cache trusts the headers of an earlier compile, and misses a new one that hides them.
    os.environ.pop("CCACHE_DIRECT", None)
    os.environ["CCACHE_NODIRECT"] = "1"
    os.environ["SCCACHE_DIRECT"] = "false"
    os.environ.pop("CCACHE_BASEDIR", None)  # It is set for hipcc, which does not come through here.
    if not is_kernel:  # Host code does not depend on the device libraries.
        compiler_identity = os.environ.get("CCACHE_COMPILERCHECK", "mtime")
        os.environ["CCACHE_COMPILERCHECK"] = compiler_identity.partition("+device:")[0]
    if _DEBUG_FLAGS.isdisjoint(command):  # Only debug information holds the folder's name.
        os.environ["CCACHE_NOHASHDIR"] = "1"
    if _is_clang_cl(command[0]):
        os.environ["CCACHE_COMPILERTYPE"] = "clang-cl"  # ccache 4.7 would follow the link to clang.


def _work_folder() -> str:
    """Return the folder of this script, with forward slashes and a final one."""
    return os.path.dirname(os.path.abspath(__file__)).replace("\\", "/") + "/"


def _compile(command: list[str], cache: str | None, is_kernel: bool) -> int:
    """Make the command's object, and return the exit code."""
    if not is_kernel:
        return _run_compiler(command, cache, is_kernel)
    if _is_clang_cl(command[0]):
        return _compile_kernel_with_clang_cl(command, cache)
    sys.path.append(_work_folder() + MODULES)
    from rockwheel.build.backend.kernel_passes import compile_kernel

    return compile_kernel(command, _work_folder(), lambda one_pass: _run_compiler(one_pass, cache, is_kernel))


def _compile_kernel_with_clang_cl(command: list[str], cache: str | None) -> int:
    """Compile a kernel file whole, since clang-cl ignores /Fo in a device pass that is run alone."""
    if sum("--offload-arch=" in word for word in command) < 2:
        return _run_compiler(command, cache, is_kernel=True)
    # With /Fo, each target's code would overwrite the last one's. No cache knows this other spelling.
    return _run([f"-clang:-o{word[3:]}" if word.startswith(("/Fo", "-Fo")) else word for word in command])


def _run_compiler(command: list[str], cache: str | None, is_kernel: bool) -> int:
    """Run the compiler, through the cache if there is one, and return the exit code."""
    if not cache:
        return _run(command)
    _configure_cache(command, is_kernel)
    code = _run([cache, *command])
    if code == _SCCACHE_GAVE_UP and is_kernel and os.path.basename(cache).lower().startswith("sccache"):
        return _run(command)
    return code


def _compile_and_list_headers(command: list[str], cache: str | None, is_kernel: bool, depfile: str) -> int:
    """Compile, and add every header that any pass of clang has read to the dependency file.

    clang's own dependency file covers only the host pass of a kernel. But each pass appends its headers to
    the file that CC_PRINT_HEADERS_FILE names. On a cache hit, the cache's preprocessor run does so.
    """
    # On Windows, clang garbles a letter outside ASCII in this variable, so the name holds no folder.
    header_list = f"headers-{os.getpid()}.txt"
    if os.path.isfile(header_list):
        os.remove(header_list)
    os.environ["CC_PRINT_HEADERS"] = "1"
    os.environ["CC_PRINT_HEADERS_FILE"] = header_list
    code = _compile(command, cache, is_kernel)
    if code != 0:
        if os.path.isfile(header_list):
            os.remove(header_list)
        return code
    if not os.path.isfile(header_list):
        sys.stderr.write(
            f"error: {command[0]} did not write {header_list}, so a later edit to a header would be missed. "
            "Compile with clang, and with no wrapper that drops the CC_PRINT_HEADERS variables.\n"
        )
        return 1

    with open(header_list, "rb") as file:
        headers = dict.fromkeys(file.read().splitlines())
    os.remove(header_list)
    with open(depfile, "rb") as file:
        rule = file.read().rstrip()
    with open(depfile, "wb") as file:
        file.write(b" \\\n  ".join([rule, *map(_escape_for_depfile, headers)]) + b"\n")
    return 0


def _start_depfile(depfile: str, output: str) -> None:
    """Write a dependency file whose rule names the output and no header yet."""
    with open(depfile, "wb") as file:
        file.write(_escape_for_depfile(output.replace("\\", "/").encode()) + b":")


def _escape_for_depfile(header: bytes) -> bytes:
    """Turn a line of clang's header list, where backslashes are doubled, into a word of a Makefile rule."""
    path = header.replace(b"\\\\", b"/")
    return path.replace(b" ", b"\\ ").replace(b"#", b"\\#").replace(b"$", b"$$")


def _value_of(command: list[str], option: str) -> str:
    """Return the value that is joined to an option, as `a.d` is in `-clang:-MFa.d`."""
    return next(argument.removeprefix(option) for argument in command if argument.startswith(option))


def main() -> int:
    """Run the compile that the arguments describe, and return its exit code."""
    command = portable_command(sys.argv[1:], _work_folder())
    is_kernel = "hip" in command or command[-1].endswith((".hip", ".cu"))
    cache = os.environ.get("HIP_CLANG_LAUNCHER" if is_kernel else "ROCKWHEEL_COMPILER_CACHE")

    if "-clang:-MD" in command and (cache or is_kernel):
        # The caches overlook these options, so a hit would leave no dependency file. Start one here.
        depfile = _value_of(command, "-clang:-MF")
        _start_depfile(depfile, _value_of(command, "-clang:-MT"))
        command = [argument for argument in command if not argument.startswith("-clang:-M")]
        return _compile_and_list_headers(command, cache, is_kernel, depfile)
    if "-MF" in command and is_kernel:
        # Only the host pass writes a dependency file, and a compile with --cuda-device-only has none.
        depfile = command[command.index("-MF") + 1]
        _start_depfile(depfile, command[command.index("-MT" if "-MT" in command else "-o") + 1])
        return _compile_and_list_headers(command, cache, is_kernel, depfile)
    return _compile(command, cache, is_kernel)


if __name__ == "__main__":
    sys.exit(main())
