"""CMake runs each compile through this script, which a build copies into its work folder.

It makes the work folder's paths relative. Objects then hold no trace of that folder, and ccache and sccache
see the same command in every folder. The cache is named by the environment, so that turning one on changes
no command that ninja knows. It starts for every compile, so it imports next to nothing.
"""
# ruff: noqa: PTH100, PTH105, PTH113, PTH116, PTH119, PTH120, PTH122, PTH123, PTH202

import os
import sys

DEBUG_MAP = "debug-paths"
_DEBUG = {"-g", "-g1", "-g2", "-g3", "-gcodeview", "-gline-tables-only", "-Z7", "/Z7"}
_SHARED_PDB = {"-Zi", "/Zi", "-ZI", "/ZI"}  # no cache can store it
# ccache reads clang-cl's own spellings as "-o penmp", and compiles without OpenMP.
_OPENMP = {
    "openmp": "-clang:-fopenmp",
    "openmp:experimental": "-clang:-fopenmp",
    "openmp-": "-clang:-fno-openmp",
}
_INCLUDE_ONLY = 4096
_SCCACHE_GAVE_UP = 2  # as for "Compiler not supported"; a compile error is 1
_NOTE = b"Note: including file:"


def is_clang_cl(compiler: str) -> bool:
    return os.path.basename(compiler).lower().startswith("clang-cl")


def relative(word: str, root: str) -> str:
    option, found, rest = word.replace("\\", "/").partition(root)
    if not found or option.startswith(("-D", "/D")):
        return word
    return option + os.path.relpath(root + rest).replace("\\", "/")


def with_relative_includes(source: str, root: str) -> str:
    """CMake generates sources that only include another by its absolute path. Compile a twin of those."""
    if source.startswith("..") or not os.path.isfile(source) or os.path.getsize(source) > _INCLUDE_ONLY:
        return source
    with open(source, "rb") as file:
        text = file.read()
    absolute = b'#include "' + root.encode()
    if absolute not in text:
        return source
    stem, suffix = os.path.splitext(source)
    up = os.path.relpath(root, os.path.dirname(source) or ".").replace("\\", "/")
    twin, scratch = f"{stem}.rel{suffix}", f"{stem}.{os.getpid()}"
    written = os.stat(source).st_mtime_ns
    if not os.path.isfile(twin) or os.stat(twin).st_mtime_ns != written:
        with open(scratch, "wb") as copy:
            copy.write(text.replace(absolute, f'#include "{up}/'.encode()))
        os.utime(scratch, ns=(written, written))  # or ninja would see an input newer than the compile's start
        os.replace(scratch, twin)
    return twin


def command(words: list[str], root: str) -> list[str]:
    compiler, *words = ("-Z7" if word in _SHARED_PDB else word for word in words)
    if is_clang_cl(compiler):
        words = [_OPENMP.get(word[1:], word) if word.startswith(("-", "/")) else word for word in words]
    if not _DEBUG.isdisjoint(words):  # a debugger needs the absolute path of the user's file
        style = "cl" if is_clang_cl(compiler) else "gnu"
        return [
            compiler,
            *[f"@{root}{DEBUG_MAP}.{style}"] * ("clang" in os.path.basename(compiler).lower()),
            *words,
        ]
    words = [relative(word, root) for word in words]
    if words and words[-1].endswith((".c", ".cc", ".cpp", ".cxx", ".hip", ".cu")):
        words[-1] = with_relative_includes(words[-1], root)
    return [compiler, *words]


def run(words: list[str]) -> int:
    if sys.platform == "win32":
        import subprocess

        return subprocess.call(words)
    else:
        os.execvp(words[0], words)


def run_with_depfile(words: list[str]) -> int:
    """CMake asks clang-cl for a depfile in a way that the caches overlook, so a hit would leave ninja
    without the object's headers. They do replay /showIncludes, and the file is written from that."""
    import subprocess

    options = {word[7:10]: word[10:] for word in words if word.startswith("-clang:-M")}
    cache, compiler, *rest = (word for word in words if not word.startswith("-clang:-M"))
    done = subprocess.run(
        [cache, compiler, "/showIncludes", *rest], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    lines = done.stdout.splitlines(keepends=True)
    sys.stdout.buffer.writelines(line for line in lines if not line.startswith(_NOTE))
    headers = dict.fromkeys(line[len(_NOTE) :].strip() for line in lines if line.startswith(_NOTE))
    names = b"\0".join([options["-MT"].encode() + b":", *headers]).replace(b"\\", b"/")
    for plain, escaped in ((b" ", b"\\ "), (b"#", b"\\#"), (b"$", b"$$"), (b"\0", b" ")):
        names = names.replace(plain, escaped)
    with open(options["-MF"], "wb") as depfile:
        depfile.write(names + b"\n")
    return done.returncode


def main() -> int:
    words = command(sys.argv[1:], os.path.dirname(os.path.abspath(__file__)).replace("\\", "/") + "/")
    is_kernel = "hip" in words or words[-1].endswith((".hip", ".cu"))
    if not (cache := os.environ.get("HIP_CLANG_LAUNCHER" if is_kernel else "ROCKWHEEL_COMPILER_CACHE")):
        return run(words)
    os.environ.pop("CCACHE_BASEDIR", None)  # it serves hipcc, which does not come through here
    if not is_kernel:  # host code does not depend on the device libraries
        check = os.environ.get("CCACHE_COMPILERCHECK", "mtime")
        os.environ["CCACHE_COMPILERCHECK"] = check.partition("+device:")[0]
    if _DEBUG.isdisjoint(words):  # only debug information needs the folder's name
        os.environ["CCACHE_NOHASHDIR"] = "1"
    if is_clang_cl(words[0]):
        os.environ["CCACHE_COMPILERTYPE"] = "clang-cl"  # ccache 4.7 follows the link to clang
        if "-clang:-MD" in words:
            return run_with_depfile([cache, *words])
    if is_kernel and os.path.basename(cache).lower().startswith("sccache"):
        import subprocess

        code = subprocess.call([cache, *words])
        return run(words) if code == _SCCACHE_GAVE_UP else code
    return run([cache, *words])


if __name__ == "__main__":
    sys.exit(main())
