"""Checks the flags and libraries that torch composes for a HIP extension on Windows (pytorch#162577).

Nothing is compiled, so this needs no GPU, compiler or SDK.
"""

import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock


def call_any_version(function: Callable[..., Any], **arguments: Any) -> Any:
    """Call one of torch's private functions, whose required parameters differ between versions.

    A parameter that is not given gets an empty list if it takes extra flags, and otherwise False.
    """
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is parameter.empty:
            arguments.setdefault(name, [] if name.startswith("extra_") else False)
    return function(**arguments)


def compiler_flags(extension: ModuleType, hip: bool) -> tuple[list[str], list[str]]:
    """Return the flags that torch would write into a ninja file, for host code and for GPU code."""
    with (
        mock.patch.object(extension, "IS_HIP_EXTENSION", hip),
        # The real writer would look for MSVC here.
        mock.patch.object(extension, "_write_ninja_file") as writer,
    ):
        sources = ["host.cpp", "device.hip"] if hip else ["host.cpp"]
        compose = extension._write_ninja_file_to_build_library
        call_any_version(compose, path="build.ninja", name="probe", sources=sources, with_cuda=hip)
    return writer.call_args.kwargs["cflags"], writer.call_args.kwargs["cuda_cflags"] or []


def find_faults(extension: ModuleType) -> Iterator[str]:
    """Yield a description of each flag or library that is wrong for a HIP extension."""
    # The folders are only spelled into flags. An unfixed torch asks for CUDA's.
    with mock.patch.multiple(extension, IS_HIP_EXTENSION=True, ROCM_HOME="rocm", CUDA_HOME="cuda"):
        libraries = call_any_version(extension._prepare_ldflags, with_cuda=True)
        host_flags, gpu_flags = compiler_flags(extension, hip=True)
        flags_without_hip, _ = compiler_flags(extension, hip=False)
    msvc_flags = set(extension.COMMON_MSVC_FLAGS)
    wrong_flags = {
        "the linker lacks": {"c10_hip.lib", "torch_hip.lib", "amdhip64.lib"} - set(libraries),
        "the linker is given": {"c10_cuda.lib", "torch_cuda.lib", "cudart.lib"} & set(libraries),
        "hipcc lacks": {"-fms-runtime-lib=dll"} - set(gpu_flags),
        "hipcc is given": {flag for flag in gpu_flags if flag in msvc_flags or flag.startswith("/std:")},
        "its host code lacks": msvc_flags - set(host_flags),
        "an extension without HIP lacks": msvc_flags - set(flags_without_hip),
    }
    for fault, flags in wrong_flags.items():
        if flags:
            yield f"{fault} {' '.join(sorted(flags))}"


def main() -> None:
    import torch.version

    source = Path(torch.__file__).parent / "utils/cpp_extension.py"
    if b"ROCm and Windows is not supported" in source.read_bytes():
        print("skipped: this version of torch refuses HIP extensions on Windows")
        return
    # Without a target, torch would ask the GPU for one.
    os.environ.setdefault("PYTORCH_ROCM_ARCH", "gfx1201")
    # Before Python 3.12 torch does not require setuptools, and composing flags does not use it.
    if not importlib.util.find_spec("setuptools"):
        for name in ("setuptools", "setuptools.command", "setuptools.command.build_ext"):
            sys.modules[name] = mock.MagicMock(build_ext=object)
    from torch.utils import cpp_extension

    faults = list(find_faults(cpp_extension))
    if faults and torch.version.hip:
        sys.exit(f"A HIP extension cannot be built (patch hip-load-inline): {'; '.join(faults)}.")
    if faults:
        print("skipped: this is not a ROCm build, so its HIP flags do not matter")


if __name__ == "__main__":
    main()
