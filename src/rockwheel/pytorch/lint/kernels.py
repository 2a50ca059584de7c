"""Reads `native_functions.yaml`, to learn which kernels PyTorch's code generator declares in which header."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.lint.signatures import Signature, split_declaration
from rockwheel.system.text import read_text

KERNEL_FOLDER = "aten/src/ATen/native"
OPERATOR_TABLE = f"{KERNEL_FOLDER}/native_functions.yaml"
_FIX_FOR_A_BAD_TABLE = "Correct that entry, or restore the file with git."
# For these keys a structured operator gets a class, whose methods do not compile without the header.
_STRUCTURED_DISPATCH_KEYS = ("CPU", "CUDA", "MPS", "MTIA", "XPU")
_ARROW_BEFORE_RESULT = re.compile(r"(?<=\))\s*->")  # An argument such as `Tensor(a -> *)` has an arrow too.


@dataclass(frozen=True)
class Kernel:
    """Describes a C++ function that the dispatcher calls for one operator and one dispatch key."""

    signature: Signature
    header: str
    """This generated header declares the function."""
    registered_by_gpu_dll: bool


def find_operator_table(tree: Path) -> Path:
    """Return the path of the tree's `native_functions.yaml`, or raise UsageError if it has none."""
    if (tree / OPERATOR_TABLE).is_file():
        return tree / OPERATOR_TABLE
    enclosing_trees = [folder for folder in tree.parents if (folder / OPERATOR_TABLE).is_file()]
    hint = f"Did you mean {enclosing_trees[0]}? " if enclosing_trees else ""
    raise UsageError(
        f"{tree} is not a PyTorch source tree: it has no {OPERATOR_TABLE}.",
        f"{hint}Name the top folder of a PyTorch checkout.",
    )


def read_kernels(tree: Path, patched: Mapping[str, bytes | None]) -> dict[Signature, list[Kernel]]:
    """Return the kernels, grouped by function, since several operators and dispatch keys may share one.

    If `patched` has the table, that is read in place of the tree's.
    """
    content = patched.get(OPERATOR_TABLE) or read_text(find_operator_table(tree))
    path = tree / OPERATOR_TABLE
    kernels: dict[Signature, list[Kernel]] = {}
    for number, entry in enumerate(_parse_table(path, content), 1):
        try:
            for kernel in _kernels_of_operator(entry):
                kernels.setdefault(kernel.signature, []).append(kernel)
        except ValueError as error:
            raise UsageError(f"{path}, entry {number}: {error}.", _FIX_FOR_A_BAD_TABLE) from error
    return kernels


def _parse_table(path: Path, content: str | bytes) -> list[Any]:
    """Return the table's entries, with every value as text. `path` is for error messages."""
    import yaml  # A rebuild has the lint's result cached, and need not wait for this import.

    try:
        entries = yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        reason = re.sub(r'\s*in "<\w+ string>",', " at", str(error))
        raise UsageError(
            f"{path} is not valid YAML: {' '.join(reason.split())}.", _FIX_FOR_A_BAD_TABLE
        ) from error
    if not isinstance(entries, list):
        raise UsageError(f"{path} holds no list of operators.", _FIX_FOR_A_BAD_TABLE)
    return entries


def _kernels_of_operator(entry: Any) -> Iterator[Kernel]:
    """Yield a kernel for each dispatch key of one entry of the table. Raise ValueError if it is malformed."""
    if not isinstance(entry, Mapping) or not isinstance(entry.get("func"), str):
        raise ValueError("it has no `func`")
    schema = _ARROW_BEFORE_RESULT.split(entry["func"])[0]
    declaration = split_declaration(schema)
    if declaration is None:
        raise ValueError(f"'{entry['func']}' is not of the form name(arguments) -> result")
    name_and_overload = declaration.before_parameters.strip().rpartition("::")[2]
    operator = name_and_overload.partition(".")[0]
    parameters = [parameter for parameter in declaration.parameters if parameter != "*"]
    is_structured = str(entry.get("structured")).lower() == "true"

    dispatch = entry.get("dispatch") or {}
    if not isinstance(dispatch, Mapping) or not all(isinstance(name, str) for name in dispatch.values()):
        raise ValueError(f"the `dispatch` of {operator} must map dispatch keys to function names")
    if not ("dispatch" in entry or is_structured or "structured_delegate" in entry):
        # Such an operator has one kernel, named after it. `!` marks a keyword argument as an output.
        has_output_argument = "!" in schema.partition("*,")[2]
        dispatch = {"CompositeImplicitAutograd": f"{operator}_out" if has_output_argument else operator}

    header = f"ATen/ops/{_base_operator(operator)}_native.h"
    for keys, function in dispatch.items():
        namespace, _, name = function.rpartition("::")
        signature = Signature.of(f"{namespace or 'at'}::native::{name}", parameters)
        for key in map(str.strip, keys.split(",")):
            if not (is_structured and key in _STRUCTURED_DISPATCH_KEYS):
                yield Kernel(signature, header, registered_by_gpu_dll=key.endswith("CUDA"))


def _base_operator(operator: str) -> str:
    """Return the operator whose header a variant shares: `add` for `add_`, and `and` for `__iand__`."""
    if dunder := re.fullmatch(r"__i?([^_]+)__", operator):
        return dunder[1]
    return operator.removesuffix("_").removesuffix("_functional")
