"""The functions that PyTorch's code generator declares in `ATen/ops/*_native.h`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.lint.signatures import Signature, signature, split_call
from rockwheel.system.text import read_text

NATIVE = "aten/src/ATen/native"
TABLE = f"{NATIVE}/native_functions.yaml"
_ADVICE = "Correct that entry, or restore the file with git."
# For these keys a structured operator gets a class, whose methods do not compile without the header.
_STRUCTURED_KEYS = ("CPU", "CUDA", "MPS", "MTIA", "XPU")


@dataclass(frozen=True)
class Kernel:
    signature: Signature
    header: str
    registered_by_gpu_dll: bool


def find_table(tree: Path) -> Path:
    if not (tree / TABLE).is_file():
        hint = next((f"Did you mean {top}? " for top in tree.parents if (top / TABLE).is_file()), "")
        raise UsageError(
            f"{tree} is not a PyTorch source tree: it has no {TABLE}.",
            f"{hint}Name the top folder of a PyTorch checkout.",
        )
    return tree / TABLE


def read_kernels(tree: Path, patched: Mapping[str, bytes | None]) -> dict[Signature, list[Kernel]]:
    """Several operators and dispatch keys may share one function."""
    content = patched.get(TABLE) or read_text(find_table(tree))
    path = tree / TABLE
    kernels: dict[Signature, list[Kernel]] = {}
    for number, entry in enumerate(_entries(path, content), 1):
        try:
            for kernel in _declared_by(entry):
                kernels.setdefault(kernel.signature, []).append(kernel)
        except ValueError as error:
            raise UsageError(f"{path}, entry {number}: {error}.", _ADVICE) from error
    return kernels


def _entries(path: Path, content: str | bytes) -> list[Any]:
    import yaml  # a rebuild has the result cached, and need not wait for this

    try:
        entries = yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        reason = re.sub(r'\s*in "<\w+ string>",', " at", str(error))
        raise UsageError(f"{path} is not valid YAML: {' '.join(reason.split())}.", _ADVICE) from error
    if not isinstance(entries, list):
        raise UsageError(f"{path} holds no list of operators.", _ADVICE)
    return entries


def _declared_by(entry: Any) -> Iterator[Kernel]:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("func"), str):
        raise ValueError("it has no `func`")
    schema = re.split(r"(?<=\))\s*->", entry["func"])[0]  # `Tensor(a -> *)` has an arrow too
    call = split_call(schema)
    if call is None:
        raise ValueError(f"'{entry['func']}' is not of the form name(arguments) -> result")
    operator = call[0].strip().rpartition("::")[2].partition(".")[0]
    arguments = [argument for argument in call[1] if argument != "*"]
    structured = str(entry.get("structured")).lower() == "true"

    dispatch = entry.get("dispatch") or {}
    if not isinstance(dispatch, Mapping) or not all(isinstance(name, str) for name in dispatch.values()):
        raise ValueError(f"the `dispatch` of {operator} must map dispatch keys to function names")
    if not ("dispatch" in entry or structured or "structured_delegate" in entry):
        has_out = "!" in schema.partition("*,")[2]
        dispatch = {"CompositeImplicitAutograd": operator + ("_out" if has_out else "")}

    header = f"ATen/ops/{_root_name(operator)}_native.h"
    for keys, kernel in dispatch.items():
        namespace, _, name = kernel.rpartition("::")
        declared = signature(f"{namespace or 'at'}::native::{name}", arguments)
        for key in map(str.strip, keys.split(",")):
            if not (structured and key in _STRUCTURED_KEYS):
                yield Kernel(declared, header, key.endswith("CUDA"))


def _root_name(operator: str) -> str:
    """The in-place and functional variants share the header of the plain operator."""
    if dunder := re.fullmatch(r"__i?([^_]+)__", operator):
        return dunder[1]
    return operator.removesuffix("_").removesuffix("_functional")
