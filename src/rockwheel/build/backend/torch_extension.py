"""Sends the compiles of PyTorch's `BuildExtension` through rockwheel's compiler launcher.

This script runs in the backend's process before setup.py does, so it imports nothing of rockwheel.
`BuildExtension` writes a build.ninja for each module and then starts ninja. Just before that, the two compile
rules are replaced. Kernels then go to clang++ directly, as in PyTorch's own build, since no cache knows hipcc.
"""

import os
import re
import sys
import zlib
from pathlib import Path
from typing import Any

HOST_COMMAND, KERNEL_COMMAND = "ROCKWHEEL_HOST_COMMAND", "ROCKWHEEL_KERNEL_COMMAND"
"""These variables hold the launcher and a compiler, as the start of a command line."""
SHARD = "ROCKWHEEL_EXTENSION_SHARD"
"""If this variable holds `K/N`, only that share of the objects is compiled, and nothing is linked."""

_STARTS_NINJA = re.compile(r"\bninja(?:\.exe)? -v\b")
_COMPILE_EDGE = re.compile(r"^build (?P<object>.+?): (?:cuda_)?compile .*$", re.MULTILINE)
_KERNEL_FLAGS = re.compile(r"^cuda_post_cflags = .*$", re.MULTILINE)
# Many a setup.py gives these to whatever compiles its kernels. Only NVIDIA's compiler knows them.
_NVCC_OPTION = re.compile(
    r"""\s(?:
        (?:-ccbin|--compiler-bindir|-gencode|--generate-code|-Xptxas|--ptxas-options|-Xfatbin|-Xcudafe|--threads)
        [ =](?:"[^"]*"|\S+)
        | -arch[ =](?:sm|compute)_\w+
        | --?(?:expt-[\w-]+|extended-lambda|use_fast_math|lineinfo|generate-line-info|allow-unsupported-compiler)
    )(?=\s|$)""",
    re.VERBOSE,
)
_RULE = "rule {name}\n  command = {command}\n  depfile = $out.d\n  deps = gcc\n"


def with_our_rules(manifest: str) -> str:
    """Return a build.ninja whose compiles go through the launcher, without the options that are for nvcc."""
    host_command = [
        _variable(HOST_COMMAND),
        "$cflags $post_cflags",
        _variable("CXXFLAGS"),
        "-clang:-MD -clang:-MT$out -clang:-MF$out.d /Fo$out -c -- $in",
    ]
    kernel_command = [
        _variable(KERNEL_COMMAND),
        "-O3 $cuda_cflags $cuda_post_cflags",  # hipcc would add -O3 too.
        _variable("HIPFLAGS"),
        _variable("HIPCC_COMPILE_FLAGS_APPEND"),
        "-MD -MT $out -MF $out.d -o $out -x hip -c $in",
    ]
    for name, words in (("compile", host_command), ("cuda_compile", kernel_command)):
        old_rule = re.search(rf"^rule {name}\n(?:  .*\n)+", manifest, re.MULTILINE)
        if old_rule:
            new_rule = _RULE.format(name=name, command=" ".join(filter(None, words)))
            manifest = manifest.replace(old_rule[0], new_rule)
    return _KERNEL_FLAGS.sub(lambda line: _NVCC_OPTION.sub("", line[0]), manifest)


def only_share(manifest: str, shard: str) -> str:
    """Return a build.ninja that compiles only one shard's objects. An object's file name decides whose it is."""
    number, count = map(int, shard.split("/"))

    def keep_or_skip(edge: re.Match[str]) -> str:
        file_name = re.split(r"[\\/]", edge["object"])[-1]
        is_ours = zlib.crc32(file_name.encode()) % count == number - 1
        return edge[0] if is_ours else f"build {edge['object']}: phony"

    return _COMPILE_EDGE.sub(keep_or_skip, manifest)


def _variable(name: str) -> str:
    return os.environ.get(name, "").replace("$", "$$")


def _rewrite_before_ninja(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "subprocess.Popen":
        return
    _, command, folder, _ = arguments
    command_line = command if isinstance(command, str) else " ".join(map(os.fsdecode, command))
    if not (folder and _STARTS_NINJA.search(command_line)):
        return
    file = Path(folder, "build.ninja")
    manifest = file.read_text(encoding="utf-8") if file.is_file() else ""
    if "\npost_cflags = " in manifest:  # Any other build.ninja is not PyTorch's.
        manifest = with_our_rules(manifest)
        if os.environ.get(SHARD):
            manifest = only_share(manifest, os.environ[SHARD])
        file.write_text(manifest, encoding="utf-8")


def _skip_links() -> None:
    """Have setuptools write an empty file for each module, since a shard lacks the other shards' objects."""
    from distutils.ccompiler import CCompiler

    def write_empty_module(_compiler: object, _objects: object, output: str, *_: Any, **__: Any) -> None:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).touch()

    CCompiler.link_shared_object = write_empty_module  # type: ignore[method-assign, assignment]


if __name__ == "__main__":
    sys.addaudithook(_rewrite_before_ninja)
    if os.environ.get(SHARD):
        import setuptools  # type: ignore[import-untyped]  # noqa: F401 - It supplies distutils.

        _skip_links()
