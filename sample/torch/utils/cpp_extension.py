"""Composes the command lines for a C++ or GPU extension, and writes them to a ninja file.

The names are PyTorch's, and so is the fault: on Windows a HIP extension is given CUDA's libraries,
no C runtime, and flags that are meant for the other compiler.
"""

import os
import sys
from pathlib import Path

import torch.version

IS_WINDOWS = sys.platform == "win32"
TORCH_ROOT = Path(__file__).resolve().parents[1]
CUDA_HOME = os.environ.get("CUDA_HOME")
ROCM_HOME = os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH")
IS_HIP_EXTENSION = bool(ROCM_HOME and torch.version.hip)

COMMON_MSVC_FLAGS = ["/MD", "/EHsc"]
COMMON_HIP_FLAGS = ["-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1"]
COMMON_HIPCC_FLAGS = ["-D__HIP_NO_HALF_OPERATORS__=1"]


def _under(variable: str, home: str | None, paths: tuple[str, ...]) -> str:
    if home is None:
        raise OSError(f"Set {variable} to the folder of the toolkit.")
    return str(Path(home, *paths))


def _join_cuda_home(*paths: str) -> str:
    return _under("CUDA_HOME", CUDA_HOME, paths)


def _join_rocm_home(*paths: str) -> str:
    return _under("ROCM_HOME", ROCM_HOME, paths)


def _nt_quote_args(args: list[str]) -> list[str]:
    return [word if " " not in word else '"' + word + '"' for word in args]


def _get_rocm_arch_flags(cflags: list[str] | None = None) -> list[str]:
    if "--offload-arch" in " ".join(cflags or []):
        return []
    targets = os.environ.get("PYTORCH_ROCM_ARCH", "").replace(";", " ").split()
    return ["--offload-arch=" + target for target in targets]


def _prepare_ldflags(
    extra_ldflags: list[str], with_cuda: bool, verbose: bool, is_standalone: bool
) -> list[str]:
    libraries = ["c10", "torch_cpu", "torch", *([] if is_standalone else ["torch_python"])]
    if IS_WINDOWS:
        extra_ldflags += [f"/LIBPATH:{TORCH_ROOT / 'lib'}", *(f"{name}.lib" for name in libraries)]
        if with_cuda:
            extra_ldflags.append("c10_cuda.lib")
            extra_ldflags.append("torch_cuda.lib")
    else:
        extra_ldflags += [f"-L{TORCH_ROOT / 'lib'}", *(f"-l{name}" for name in libraries)]

    if with_cuda:
        if IS_WINDOWS:
            extra_ldflags.append("/LIBPATH:" + _join_cuda_home("lib", "x64"))
            extra_ldflags.append("cudart.lib")
        elif IS_HIP_EXTENSION:
            extra_ldflags += ["-L" + _join_rocm_home("lib"), "-lc10_hip", "-ltorch_hip", "-lamdhip64"]
        else:
            extra_ldflags += ["-L" + _join_cuda_home("lib64"), "-lc10_cuda", "-ltorch_cuda", "-lcudart"]
    if verbose:
        print("Linking with", *extra_ldflags, file=sys.stderr)
    return extra_ldflags


def _write_ninja_file_to_build_library(
    path: str,
    name: str,
    sources: list[str],
    extra_cflags: list[str],
    extra_cuda_cflags: list[str],
    extra_sycl_cflags: list[str],
    extra_ldflags: list[str],
    extra_include_paths: list[str],
    with_cuda: bool,
    with_sycl: bool,
    is_standalone: bool,
) -> None:
    if with_sycl or extra_sycl_cflags:
        raise ValueError("This build of torch has no SYCL support.")
    common_cflags = [f"-I{folder}" for folder in (*extra_include_paths, TORCH_ROOT / "include")]
    if not is_standalone:
        common_cflags += ["-DTORCH_EXTENSION_NAME=" + name]

    if IS_WINDOWS:
        cflags = common_cflags + extra_cflags
        cflags += ["/std:c++17"]
        cflags += COMMON_HIP_FLAGS if IS_HIP_EXTENSION else COMMON_MSVC_FLAGS
        cflags = _nt_quote_args(cflags)
    else:
        cflags = [*common_cflags, *extra_cflags, "-std=c++17", "-fPIC"]

    cuda_flags = []
    if with_cuda and IS_HIP_EXTENSION:
        cuda_flags = ["-DWITH_HIP"] + cflags + COMMON_HIP_FLAGS  # noqa: RUF005
        cuda_flags += COMMON_HIPCC_FLAGS + extra_cuda_cflags + _get_rocm_arch_flags(extra_cuda_cflags)
    elif with_cuda:
        cuda_flags = common_cflags + extra_cuda_cflags

    _write_ninja_file(
        path=path, cflags=cflags, cuda_cflags=cuda_flags, sources=sources, ldflags=extra_ldflags
    )


def _write_ninja_file(
    path: str, cflags: list[str], cuda_cflags: list[str], sources: list[str], ldflags: list[str]
) -> None:
    """Write only the ninja file's variables, since the sample has no headers to compile an extension against."""
    variables = {"cflags": cflags, "cuda_cflags": cuda_cflags, "ldflags": ldflags, "sources": sources}
    text = "".join(f"{name} = {' '.join(words)}\n" for name, words in variables.items())
    Path(path).write_text(text, encoding="utf-8")
