"""Finds each kernel whose definition has not seen its declaration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.pytorch.lint.kernels import Kernel, read_kernels
from rockwheel.pytorch.lint.remedy import ALL_KERNELS, Remedy, find_remedy
from rockwheel.pytorch.lint.risk import assess
from rockwheel.pytorch.lint.signatures import Signature
from rockwheel.pytorch.lint.sources import Sources

CODE = "kernel-without-header"


@dataclass(frozen=True)
class Omission:
    finding: Finding
    remedy: Remedy


def find_omissions(tree: Path, patched: Mapping[str, bytes | None]) -> list[Omission]:
    """`patched` files take the place of the tree's."""
    kernels, sources = read_kernels(tree, patched), Sources(tree, patched)
    return [each for file in sources.translation_units() for each in _omissions(file, sources, kernels)]


def _omissions(
    file: str, sources: Sources, kernels: Mapping[Signature, Sequence[Kernel]]
) -> Iterator[Omission]:
    outline = sources.outline(file)
    reported: set[tuple[str, Remedy]] = set()
    for definition in outline.definitions:
        uses = kernels.get(definition.signature)
        if not uses:
            continue
        declaring = {ALL_KERNELS, *(kernel.header for kernel in uses)}
        if any(
            each.header in declaring and each.place.may_precede(definition.place) for each in outline.includes
        ):
            continue
        direct = [each.header for each in outline.includes if each.place.may_precede(definition.place)]
        reached, exported = sources.reach(file, direct)
        name, header = definition.signature.name, uses[0].header
        remedy = find_remedy(outline, definition.place, header)
        if declaring & reached or (name, remedy) in reported:
            continue
        reported.add((name, remedy))
        severity, reason = assess(file, uses, exported=name in exported)
        message = f"Line {definition.place.line} defines {name} without <{header}>. {reason}"
        finding = Finding(CODE, severity, file, name, message, remedy.describe(file))
        yield Omission(finding, remedy)
