"""Decides whether a kernel without its header can crash. docs/lint.md gives the reasoning."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from rockwheel.core.findings import Severity
from rockwheel.pytorch.lint.kernels import NATIVE, Kernel

_GPU_FOLDERS = {"cuda", "cudnn", "hip", "miopen"}
_OTHER_BACKENDS = {"metal", "mps", "vulkan", "xpu"}


def assess(file: str, kernels: Sequence[Kernel], *, exported: bool) -> tuple[Severity, str]:
    """The severity, and a sentence that says why. `kernels` are all the uses of one function."""
    path = PurePosixPath(file).relative_to(NATIVE)
    folders = path.parent.parts
    called_by_gpu_dll = any(kernel.registered_by_gpu_dll for kernel in kernels)
    nvidia_attention = folders[:2] == ("transformers", "cuda") and len(folders) > 2
    if nvidia_attention or _OTHER_BACKENDS.intersection(folders):
        return "warning", "A ROCm build does not compile this file."
    if exported:
        return "warning", "It cannot crash, since a hand-written declaration exports it."
    if not _GPU_FOLDERS.intersection(folders):
        if called_by_gpu_dll:
            return (
                "warning",
                "It cannot crash, but torch_hip.dll will not link unless torch_cpu.dll exports it.",
            )
        return "warning", "It cannot crash, since torch_cpu.dll defines it and calls it directly."
    if not called_by_gpu_dll:
        return "warning", "It cannot crash, since torch_hip.dll does not register it."
    if path.suffix != ".cpp":
        return "warning", "The linker keeps it only because HIP files are compiled without function sections."
    return "error", "The linker can drop it from torch_hip.dll, and a call then crashes on Windows."
