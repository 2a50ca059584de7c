"""Compiles a kernel file pass by pass, so that a compiler cache can keep each target's code on its own.

For one HIP command, clang runs a device pass for each target, bundles their code, and embeds the bundle in a
host pass. Here each pass is a command that names no other target. A build without a cache takes the same road,
because clang's newer offload driver would generate other code for the whole command.

The compiler launcher imports this module, so it uses nothing but the standard library and `embedded_bundle`.
"""

import hashlib
import os
import re
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rockwheel.build.backend.embedded_bundle import PLACEHOLDER, embed_bundle, is_coff_object

RunCompile = Callable[[list[str]], int]
"""Such a function runs a compile, perhaps through a cache, and returns its exit code."""

_TARGET_OPTIONS = ("--offload-arch=", "--cuda-gpu-arch=")
# The bundler compresses all targets together, so a single target's code must stay readable.
_COMPRESS_OPTION = "--offload-compress"
_DEPFILE_SWITCHES = ("-MD", "-MMD")
_DEPFILE_OPTIONS = ("-MT", "-MF", "-MQ")
# Such a command asks for one side alone, or for something other than an object.
_PARTIAL_COMPILE = re.compile(r"--(cuda|offload)-(device|host)-only|-S|-E|-emit-llvm|--?save-temps.*")
# With these, the linker finishes the device code, across files.
_LINKED_LATER = ("-fgpu-rdc", "-flto=full", "-flto=thin")
_QUOTED_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_BUNDLE_ENTRY = struct.Struct("<QQQ")


class KernelCommand(NamedTuple):
    """Holds a HIP command, taken apart."""

    compiler: str
    arguments: list[str]
    """These are the arguments that every pass gets."""
    bundle_options: list[str]
    """These name the targets, and say whether their bundle is compressed."""
    depfile_options: list[str]
    output: str
    unit_id: str
    """This is clang's `cuid`, by which the passes of one file agree on the names of its static symbols."""

    def with_options(self, options: list[str], output: str) -> list[str]:
        """Return the command of one pass, which has these further options and writes this file."""
        # An option that is meant for one pass would be reported as unused in the others.
        return [
            self.compiler,
            "-Qunused-arguments",
            f"-cuid={self.unit_id}",
            *options,
            "-o",
            output,
            *self.arguments,
        ]

    def scratch_file(self, name: str) -> Path:
        """Return a short name that no other compile uses, and that is the same in every work folder."""
        return Path(f"{self.unit_id}-{name}")


def compile_kernel(command: list[str], work: str, run: RunCompile) -> int:
    """Compile a kernel file pass by pass, or whole if its passes cannot be run apart. Return the exit code."""
    kernel = take_apart(command, work)
    bundler = _bundler_command(kernel) if kernel else None
    if kernel is None or bundler is None:
        return run(command)
    try:
        return _run_passes(kernel, bundler, run)
    except _UnexpectedOutputError:
        return run(command)
    finally:
        for scratch_file in _scratch_files(kernel, bundler):
            scratch_file.unlink(missing_ok=True)


def take_apart(command: list[str], work: str) -> KernelCommand | None:
    """Sort a command's arguments by the passes that need them. Return None unless it makes a whole object."""
    arguments, bundle_options, depfile_options = [], [], []
    output = None
    words = iter(command[1:])
    for word in words:
        if _PARTIAL_COMPILE.fullmatch(word):
            return None
        if word.startswith(_TARGET_OPTIONS) or word == _COMPRESS_OPTION:
            bundle_options.append(word)
        elif word == "-o":
            output = next(words, None)
        elif word in _DEPFILE_SWITCHES:
            depfile_options.append(word)
        elif word in _DEPFILE_OPTIONS:
            depfile_options += [word, next(words, "")]
        else:
            arguments.append(word)
    if not output:
        return None
    # clang's own id depends on the targets. This one tells apart any two objects of a build, and nothing else.
    identity = "\n".join([os.path.relpath(Path.cwd(), work), output]).replace("\\", "/")
    unit_id = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    return KernelCommand(command[0], arguments, bundle_options, depfile_options, output, unit_id)


class _UnexpectedOutputError(Exception):
    """A pass has written something that cannot be put together with the others."""


class _Bundler(NamedTuple):
    """Holds clang's own call of the bundler, without its inputs of device code and without its output."""

    words: list[str]
    entries: list[str]
    """Each names one target's place in the bundle, as `hipv4-amdgcn-amd-amdhsa--gfx1201` does."""


def _bundler_command(kernel: KernelCommand) -> _Bundler | None:
    """Ask clang how it would bundle the device code. Return None if it would not bundle finished code."""
    dry_run = kernel.with_options(["-###", "--offload-device-only", *kernel.bundle_options], kernel.output)
    listing = subprocess.run(dry_run, capture_output=True).stderr
    jobs = [_split_job(line) for line in os.fsdecode(listing).splitlines() if line.startswith(' "')]
    if not jobs or "-type=o" not in jobs[-1] or any(word in _LINKED_LATER for job in jobs for word in job):
        return None
    targets = next(word for word in jobs[-1] if word.startswith("-targets="))
    # The first entry and the first input stand for the host, and are empty.
    _, *entries = targets.removeprefix("-targets=").split(",")
    _, *device_inputs = [word for word in jobs[-1] if word.startswith("-input=")]
    words = [word for word in jobs[-1] if word not in device_inputs and not word.startswith("-output=")]
    return _Bundler(words, entries)


def _split_job(line: str) -> list[str]:
    """Return the words of a command that `clang -###` has printed."""
    return [re.sub(r"\\(.)", r"\1", word) for word in _QUOTED_WORD.findall(line)]


def _scratch_files(kernel: KernelCommand, bundler: _Bundler) -> list[Path]:
    names = ["pass.obj", "bundle", "host.obj", *(f"{index}.co" for index in range(len(bundler.entries)))]
    return [kernel.scratch_file(name) for name in names]


def _run_passes(kernel: KernelCommand, bundler: _Bundler, run: RunCompile) -> int:
    """Run the host pass, the device passes and the bundler, and write the object. Return the first failure."""
    pass_output, bundle, finished_object, *code_objects = _scratch_files(kernel, bundler)

    bundle.write_bytes(PLACEHOLDER)
    # sccache refuses to cache an option behind -Xclang that it does not know. These reach the same place.
    embed = ["-Xpreprocessor", "-fcuda-include-gpubinary", "-Xpreprocessor", str(bundle)]
    code = run(
        kernel.with_options(["--offload-host-only", *embed, *kernel.depfile_options], str(pass_output))
    )
    if code != 0:
        return code
    host_object = _take_output(pass_output)
    if not is_coff_object(host_object):
        raise _UnexpectedOutputError

    for entry, code_object in zip(bundler.entries, code_objects, strict=True):
        target = entry.partition("--")[2]
        code = run(
            kernel.with_options(["--offload-device-only", f"--offload-arch={target}"], str(pass_output))
        )
        if code != 0:
            return code
        code_object.write_bytes(_read_entry(_take_output(pass_output), entry))

    inputs = [f"-input={code_object}" for code_object in code_objects]
    code = subprocess.call([*bundler.words, *inputs, f"-output={bundle}"])
    if code == 0:
        finished_object.write_bytes(embed_bundle(host_object, bundle.read_bytes()))
        finished_object.replace(kernel.output)
    return code


def _take_output(path: Path) -> bytes:
    """Read a pass's output and remove it, since it may be a link to the cache's own file."""
    content = path.read_bytes()
    path.unlink()
    return content


def _read_entry(bundle: bytes, entry: str) -> bytes:
    """Return one target's code from the uncompressed bundle that a device pass writes."""
    if bundle.startswith(_BUNDLE_MAGIC):
        position = len(_BUNDLE_MAGIC)
        (count,) = struct.unpack_from("<Q", bundle, position)
        position += 8
        for _ in range(count):
            start, size, name_size = _BUNDLE_ENTRY.unpack_from(bundle, position)
            position += _BUNDLE_ENTRY.size + name_size
            if bundle[position - name_size : position] == entry.encode():
                return bundle[start : start + size]
    raise _UnexpectedOutputError
