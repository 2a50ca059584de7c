"""Words the changes to a wheel's kernels for `rockwheel diff`."""

from collections import defaultdict
from collections.abc import Sequence

from rockwheel.formats.gpu.kernels import Usage
from rockwheel.formats.pe.demangle import kernel_label
from rockwheel.verification.gpu.kernel_changes import Kernel, KernelChanges, WorseKernel
from rockwheel.verification.wheel_set import short_list

_MOST_TARGETS = 3


def kernel_sections(changes: KernelChanges) -> dict[str, list[str]]:
    """Map each heading to its lines, of which there may be none. The worst kernel comes first."""
    worse_by_symbol = defaultdict(list)
    for kernel in changes.worse:
        worse_by_symbol[kernel.symbol].append(kernel)
    return {
        f"Kernels that spill more or use more scratch memory: {len(worse_by_symbol)}": [
            _worse_line(worst, others) for worst, *others in worse_by_symbol.values()
        ],
        f"Kernels removed: {len(changes.removed)}": [_line(kernel, None) for kernel in changes.removed],
        f"Kernels added: {len(changes.added)}": [_line(kernel, kernel.usage) for kernel in changes.added],
        "Damaged files, whose kernels were not compared": changes.unreadable,
    }


def _figures(usage: Usage) -> dict[str, int]:
    return {
        "scratch bytes": usage.scratch_bytes,
        "VGPR spills": usage.vgpr_spills,
        "SGPR spills": usage.sgpr_spills,
    }


def _worse_line(worst: WorseKernel, others: Sequence[WorseKernel]) -> str:
    """Give the figures that changed on the kernel's worst target, and name its other targets that got worse."""
    old, new = _figures(worst.old), _figures(worst.new)
    figures = ", ".join(f"{name} {old[name]} -> {new[name]}" for name in new if old[name] != new[name])
    also = f" (also {short_list([other.target for other in others], _MOST_TARGETS)})" if others else ""
    return f"{kernel_label(worst.symbol)}: {figures} on {worst.target}{also}"


def _line(kernel: Kernel, usage: Usage | None) -> str:
    """Name a kernel and its targets, with those figures of the usage that are not zero."""
    line = kernel_label(kernel.symbol)
    if kernel.targets:
        line += f" on {short_list(kernel.targets, _MOST_TARGETS)}"
    figures = [f"{name} {count}" for name, count in _figures(usage).items() if count] if usage else []
    return f"{line}: {', '.join(figures)}" if figures else line
