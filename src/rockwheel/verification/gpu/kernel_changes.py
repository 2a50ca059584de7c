"""Compares the kernels of two wheels: which came, which went, and which now spill or use more scratch memory.

A kernel is known by its name alone, so one that moves to another source file or binary has not changed. The
records here are part of the JSON of `rockwheel diff`, so the names of their fields are public.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu import kpack
from rockwheel.formats.gpu.bundles import CodeObject
from rockwheel.formats.gpu.code_objects import elf_target
from rockwheel.formats.gpu.hip_sections import GpuCode, fat_bundles, kpack_archive
from rockwheel.formats.gpu.kernels import Usage, kernel_usages
from rockwheel.formats.pe.demangle import readable
from rockwheel.formats.pe.image import Image
from rockwheel.verification.distributions.distribution import Distribution

_NO_USAGE = Usage(0, 0, 0)
_REGISTER_BYTES = 4
# With -fgpu-rdc, the name of a static kernel ends in a hash of its compile command.
_COMPILE_HASH = re.compile(r"(?:\.intern\.|__intern__)[0-9a-f]+$")


@dataclass(frozen=True)
class Kernel:
    """This is a kernel that only one of the two wheels has, at least for these targets."""

    name: str
    symbol: str
    targets: list[str]
    """This is empty for the host wheel of a split set, which registers the kernel and has no code."""
    usage: Usage | None
    """This is the worst among those targets."""


@dataclass(frozen=True)
class WorseKernel:
    """This kernel spills more registers, or uses more scratch memory, than it did on this target."""

    name: str
    symbol: str
    target: str
    old: Usage
    new: Usage


@dataclass(frozen=True)
class KernelChanges:
    """This is the comparison of two wheels' kernels. Each list of kernels has its worst first."""

    added: list[Kernel] = field(default_factory=list)
    removed: list[Kernel] = field(default_factory=list)
    worse: list[WorseKernel] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """These files are damaged in one of the wheels, and so are left out of both."""


_Usages = dict[str, dict[str, Usage]]
"""This maps the symbol of each kernel to its usage on each target that has it."""


def compare_kernels(old: Distribution, new: Distribution) -> KernelChanges:
    """Compare the kernels in two wheels' binaries and kpack archives."""
    unreadable = {binary.path for wheel in (old, new) for binary in wheel.binaries if binary.fault}
    if _hashes(old) == _hashes(new):
        return KernelChanges(unreadable=sorted(unreadable))
    old_files, new_files = _read_files(old), _read_files(new)
    for files in (old_files, new_files):
        unreadable.update(path for path, usages in files.items() if usages is None)
    before, after = _joined(old_files, unreadable), _joined(new_files, unreadable)
    return KernelChanges(
        added=_only_in(after, before, _targets(old)),
        removed=_only_in(before, after, _targets(new)),
        worse=_worse(before, after),
        unreadable=sorted(unreadable),
    )


def _files_with_kernels(wheel: Distribution) -> list[str]:
    binaries = [binary.path for binary in wheel.binaries if binary.gpu.bundles or binary.gpu.split]
    return [*binaries, *filter(kpack_archive, wheel.files)]


def _targets(wheel: Distribution) -> set[str]:
    """Return the targets that the wheel itself has code for."""
    archived = {target for _, target in filter(None, map(kpack_archive, wheel.files))}
    return archived.union(*(binary.gpu.targets for binary in wheel.binaries))


def _hashes(wheel: Distribution) -> list[str]:
    return sorted(map(wheel.sha256, _files_with_kernels(wheel)))


def _read_files(wheel: Distribution) -> dict[str, _Usages | None]:
    """Map each file with kernels to their usages, or to None if it is damaged."""
    files: dict[str, _Usages | None] = {}
    for path in _files_with_kernels(wheel):
        is_archive = kpack_archive(path) is not None
        if not is_archive and wheel.binary(path).gpu.split:
            files[path] = _registered_only(wheel.binary(path).gpu)
            continue
        with wheel.open(path) as file:
            try:
                files[path] = _read_usages(_archived_objects(file) if is_archive else _bundled_objects(file))
            except FormatError:
                files[path] = None
    return files


def _registered_only(gpu: GpuCode) -> _Usages:
    """Return the kernels that a split binary registers. They have no target, since their code is elsewhere."""
    return {_stable(symbol): {} for symbols in gpu.registered for symbol in symbols or ()}


def _bundled_objects(file: IO[bytes]) -> Iterator[CodeObject]:
    for bundle in fat_bundles(Image(file)).values():
        yield from bundle.objects


def _archived_objects(file: IO[bytes]) -> Iterator[CodeObject]:
    archive = kpack.read_archive(file)
    for entries in archive.toc.values():
        for target, entry in entries.items():
            with archive.code(entry) as content:
                yield CodeObject(target, content)


def _read_usages(objects: Iterable[CodeObject]) -> _Usages:
    usages: _Usages = defaultdict(dict)
    distinct: dict[Usage, Usage] = {}  # PyTorch has half a million, and nearly all are alike.
    for code in objects:
        if elf_target(code.content):
            for symbol, usage in kernel_usages(code.content):
                _record_worst(usages[_stable(symbol)], code.target, distinct.setdefault(usage, usage))
    return usages


def _stable(symbol: str) -> str:
    """Return the part of a symbol that stays the same from build to build."""
    return sys.intern(_COMPILE_HASH.sub("", symbol) if "intern" in symbol else symbol)


def _joined(files: Mapping[str, _Usages | None], left_out: Container[str]) -> _Usages:
    """Merge the files' kernels. The result takes over their tables, which are large."""
    joined: _Usages = {}
    for path, usages in files.items():
        if usages is None or path in left_out:
            continue
        for symbol, by_target in usages.items():
            if symbol in joined:
                for target, usage in by_target.items():
                    _record_worst(joined[symbol], target, usage)
            else:
                joined[symbol] = by_target
    return joined


def _record_worst(by_target: dict[str, Usage], target: str, usage: Usage) -> None:
    """Record a kernel's usage on a target. Where several source files have the kernel, the worst counts."""
    by_target[target] = max(by_target[target], usage, key=_cost) if target in by_target else usage


def _only_in(side: _Usages, other: _Usages, other_targets: set[str]) -> list[Kernel]:
    """Return the kernels that the other side lacks, wholly or for a target that both sides have code for."""
    kernels = []
    for symbol, by_target in side.items():
        targets = set(by_target)
        if symbol in other:
            targets = (targets & other_targets) - other[symbol].keys()
        if targets or symbol not in other:
            worst = max((by_target[target] for target in sorted(targets)), key=_cost, default=None)
            kernels.append(Kernel(readable(symbol), symbol, sorted(targets), worst))
    kernels.sort(key=lambda kernel: kernel.name)
    return sorted(kernels, key=lambda kernel: _cost(kernel.usage or _NO_USAGE), reverse=True)


def _worse(before: _Usages, after: _Usages) -> list[WorseKernel]:
    kernels = []
    for symbol in sorted(before.keys() & after.keys()):
        for target in sorted(before[symbol].keys() & after[symbol].keys()):
            old, new = before[symbol][target], after[symbol][target]
            if old != new and _growth(old, new) != _NO_USAGE:
                kernels.append(WorseKernel(readable(symbol), symbol, target, old, new))
    return sorted(kernels, key=lambda kernel: _cost(_growth(kernel.old, kernel.new)), reverse=True)


def _growth(old: Usage, new: Usage) -> Usage:
    """Return how much each figure has risen. One that has fallen makes up for no other."""
    return Usage(
        vgpr_spills=max(new.vgpr_spills - old.vgpr_spills, 0),
        sgpr_spills=max(new.sgpr_spills - old.sgpr_spills, 0),
        scratch_bytes=max(new.scratch_bytes - old.scratch_bytes, 0),
    )


def _cost(usage: Usage) -> tuple[int, int, int]:
    """Return a key that sorts by the bytes which each thread keeps outside its registers.

    Scalar registers only break ties: they spill into vector registers, which costs little.
    """
    return max(usage.scratch_bytes, _REGISTER_BYTES * usage.vgpr_spills), usage.vgpr_spills, usage.sgpr_spills
