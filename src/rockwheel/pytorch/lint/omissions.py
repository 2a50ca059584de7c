"""Finds each kernel that is defined without its generated header, and decides whether that can crash."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Final

from rockwheel.core.findings import Finding, Severity
from rockwheel.pytorch.lint.kernels import KERNEL_FOLDER, Kernel, read_kernels
from rockwheel.pytorch.lint.remedy import Remedy, find_remedy
from rockwheel.pytorch.lint.signatures import Signature
from rockwheel.pytorch.lint.sources import Sources

KERNEL_WITHOUT_HEADER: Final = "kernel-without-header"
_HEADER_OF_ALL_KERNELS = "ATen/NativeFunctions.h"
_FOLDERS_OF_THE_GPU_DLL = {"cuda", "cudnn", "hip", "miopen"}
_FOLDERS_OF_OTHER_BACKENDS = {"metal", "mps", "vulkan", "xpu"}


@dataclass(frozen=True)
class Omission:
    """Describes a kernel whose definition has not seen its declaration, and the include that would fix that."""

    finding: Finding
    remedy: Remedy


def find_omissions(tree: Path, patched: Mapping[str, bytes | None]) -> list[Omission]:
    """Return the tree's omissions, file by file. The files in `patched` take the place of the tree's."""
    kernels = read_kernels(tree, patched)
    sources = Sources(tree, patched)
    omissions: list[Omission] = []
    for file in sources.translation_units():
        omissions += _omissions_in_file(file, sources, kernels)
    return omissions


def _omissions_in_file(
    file: str, sources: Sources, kernels: Mapping[Signature, Sequence[Kernel]]
) -> Iterator[Omission]:
    """Yield an omission for each kernel in the file that no earlier include declares."""
    outline = sources.outline(file)
    reported: set[tuple[str, Remedy]] = set()
    for definition in outline.definitions:
        registrations = kernels.get(definition.signature)
        if not registrations:
            continue
        declaring_headers = {_HEADER_OF_ALL_KERNELS, *(kernel.header for kernel in registrations)}
        if any(
            include.header in declaring_headers and include.place.may_precede(definition.place)
            for include in outline.includes
        ):
            continue
        # Only the few kernels that get here are worth following the includes for.
        included = [
            include.header for include in outline.includes if include.place.may_precede(definition.place)
        ]
        visible = sources.follow_includes(file, included)
        name, header = definition.signature.name, registrations[0].header
        remedy = find_remedy(outline, definition.place, header)
        if declaring_headers & visible.headers or (name, remedy) in reported:
            continue
        reported.add((name, remedy))
        severity, reason = _assess_risk(file, registrations, is_exported=name in visible.exported_functions)
        message = f"Line {definition.place.line} defines {name} without <{header}>. {reason}"
        yield Omission(
            Finding(KERNEL_WITHOUT_HEADER, severity, file, name, message, remedy.describe(file)), remedy
        )


def _assess_risk(file: str, registrations: Sequence[Kernel], *, is_exported: bool) -> tuple[Severity, str]:
    """Return the severity of defining a function in this file without its header, and a sentence that says why.

    It is an error only where lld-link can drop the function from torch_hip.dll while the dispatcher calls it.
    """
    path = PurePosixPath(file).relative_to(KERNEL_FOLDER)
    folders = path.parent.parts
    is_called_by_gpu_dll = any(kernel.registered_by_gpu_dll for kernel in registrations)
    is_nvidia_attention = folders[:2] == ("transformers", "cuda") and len(folders) > 2
    if is_nvidia_attention or _FOLDERS_OF_OTHER_BACKENDS.intersection(folders):
        return "warning", "A ROCm build does not compile this file."
    if is_exported:
        return "warning", "It cannot crash, since a hand-written declaration exports it."
    if not _FOLDERS_OF_THE_GPU_DLL.intersection(folders):
        if is_called_by_gpu_dll:
            return (
                "warning",
                "It cannot crash, but torch_hip.dll will not link unless torch_cpu.dll exports it.",
            )
        return "warning", "It cannot crash, since torch_cpu.dll defines it and calls it directly."
    if not is_called_by_gpu_dll:
        return "warning", "It cannot crash, since torch_hip.dll does not register it."
    if path.suffix != ".cpp":
        return "warning", "The linker keeps it only because HIP files are compiled without function sections."
    return "error", "The linker can drop it from torch_hip.dll, and a call then crashes on Windows."
