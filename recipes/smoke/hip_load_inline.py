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


def call(function: Callable[..., Any], **given: Any) -> Any:
    """Signatures differ between versions: a further list is left empty, and a further switch off."""
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is parameter.empty:
            given.setdefault(name, [] if name.startswith("extra_") else False)
    return function(**given)


def compiler_flags(extension: ModuleType, hip: bool) -> tuple[list[str], list[str]]:
    """For host code and for device code."""
    with (
        mock.patch.object(extension, "IS_HIP_EXTENSION", hip),
        # Real torch would look for MSVC here.
        mock.patch.object(extension, "_write_ninja_file") as writer,
    ):
        sources = ["host.cpp", "device.hip"] if hip else ["host.cpp"]
        compose = extension._write_ninja_file_to_build_library
        call(compose, path="build.ninja", name="probe", sources=sources, with_cuda=hip)
    return writer.call_args.kwargs["cflags"], writer.call_args.kwargs["cuda_cflags"] or []


def faults(extension: ModuleType) -> Iterator[str]:
    # The folders are only spelled into flags. An unfixed torch asks for CUDA's.
    with mock.patch.multiple(extension, IS_HIP_EXTENSION=True, ROCM_HOME="rocm", CUDA_HOME="cuda"):
        libraries = call(extension._prepare_ldflags, with_cuda=True)
        host, device = compiler_flags(extension, hip=True)
        plain, _ = compiler_flags(extension, hip=False)
    msvc = set(extension.COMMON_MSVC_FLAGS)
    wrong = {
        "the linker lacks": {"c10_hip.lib", "torch_hip.lib", "amdhip64.lib"} - set(libraries),
        "the linker is given": {"c10_cuda.lib", "torch_cuda.lib", "cudart.lib"} & set(libraries),
        "hipcc lacks": {"-fms-runtime-lib=dll"} - set(device),
        "hipcc is given": {flag for flag in device if flag in msvc or flag.startswith("/std:")},
        "its host code lacks": msvc - set(host),
        "an extension without HIP lacks": msvc - set(plain),
    }
    yield from (f"{fault} {' '.join(sorted(flags))}" for fault, flags in wrong.items() if flags)


def main() -> None:
    import torch.version

    source = Path(torch.__file__).parent / "utils/cpp_extension.py"
    if b"ROCm and Windows is not supported" in source.read_bytes():
        return print("skipped: this version of torch refuses HIP extensions on Windows")
    # Without a target, torch would ask the GPU for one.
    os.environ.setdefault("PYTORCH_ROCM_ARCH", "gfx1201")
    # Before Python 3.12 torch does not require setuptools, and composing flags does not use it.
    if not importlib.util.find_spec("setuptools"):
        for name in ("setuptools", "setuptools.command", "setuptools.command.build_ext"):
            sys.modules[name] = mock.MagicMock(build_ext=object)
    from torch.utils import cpp_extension

    if found := list(faults(cpp_extension)):
        if not torch.version.hip:
            return print("skipped: this is not a ROCm build, so its HIP flags do not matter")
        sys.exit(f"A HIP extension cannot be built (patch hip-load-inline): {'; '.join(found)}.")


if __name__ == "__main__":
    main()
