"""Checks that each target's code has every kernel that the binary registers with HIP.

HIP looks a kernel up only when it is first launched, so without this check the fault shows on a user's card.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.code_objects import SPIRV_TARGET
from rockwheel.formats.gpu.hip_sections import AbsentKernels, absent_kernels
from rockwheel.formats.pe.demangle import kernel_label
from rockwheel.formats.wheels.device_wheels import is_device_project
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import Binary
from rockwheel.verification.gpu.code import runs_on
from rockwheel.verification.gpu.split_set import archives, devices_of, host_of, split_binaries
from rockwheel.verification.wheel_set import Results, WheelSet, short_list

_FIX = (
    "Define and instantiate the kernel in the host's pass and in every target's, and put any `#if` on the "
    "target inside its body."
)


def check_fat_kernels(wheels: WheelSet) -> Results:
    """Report each kernel that is absent from the code inside a binary."""
    for binary in wheels.binaries:
        if binary.gpu.unread_sources:
            reason = (
                f"{binary.path} registers the kernels of {binary.gpu.unread_sources} of its source files in "
                "another way than clang does for x64"
            )
            yield Skipped("kernels", reason)
        if SPIRV_TARGET in binary.gpu.targets:
            yield Skipped("kernels", f"the SPIR-V in {binary.path} is compiled only on the user's machine")
        yield from _findings(wheels, binary.path, binary.gpu.absent)


def check_split_kernels(wheels: WheelSet) -> Results:
    """Report each kernel of a split binary that is absent from an archive of the host or its device wheels."""
    host = host_of(wheels)
    if host is None:
        if is_device_project(wheels.wheel.project) and archives(wheels.wheel):
            yield Skipped("kernels", "only the host wheel says which kernels a device wheel must have")
        return
    holders = [host, *devices_of(wheels, host)]
    for path, markers in split_binaries(host).items():
        binary = host.binary(path)
        if isinstance(markers, FormatError) or not any(binary.gpu.registered):
            continue
        keys = [marker.key(number) for number, marker in enumerate(markers)]
        compared = list(_compare_with_archives(binary, keys, holders))
        if not compared and host is wheels.wheel:
            yield Skipped("kernels", f"the code of {path} is in device wheels, which are not at hand")
        yield from _findings(wheels, path, compared)


def _compare_with_archives(
    binary: Binary, keys: list[str], holders: Iterable[Distribution]
) -> Iterator[AbsentKernels]:
    """Yield a result for each archived code object of the binary. A damaged archive is a `bad-kpack`."""
    for holder in holders:
        for contents in archives(holder).values():
            if isinstance(contents, FormatError):
                continue
            for target, kernels_by_key in contents.items():
                for key, registered in zip(keys, binary.gpu.registered, strict=True):
                    if registered and key in kernels_by_key:
                        yield absent_kernels(target, registered, kernels_by_key[key])


def _findings(wheels: WheelSet, path: str, results: Iterable[AbsentKernels]) -> Results:
    """Yield one finding for each kernel, which names all the targets that lack it."""
    targets_by_kernel = defaultdict(set)
    for absent in results:
        if _matters(wheels, absent.target):
            for kernel in absent.names:
                targets_by_kernel[kernel].add(absent.target)
    for kernel, targets in targets_by_kernel.items():
        listed = short_list(sorted(targets))
        message = (
            f"{path} registers the kernel {kernel_label(kernel)}, which its code for {listed} lacks. "
            "Launching it there fails."
        )
        yield Finding("missing-kernel", "error", path, kernel, message, _FIX, cause=f"{path} {listed}")


def _matters(wheels: WheelSet, built_for: str) -> bool:
    """Return whether to report on this target's code. In an environment, other cards' code harms nobody."""
    cards = wheels.expect.targets
    return not (wheels.environment and cards) or any(runs_on(built_for, card) for card in cards)
