"""Defines the tensor, and calls the operators in the DLLs."""

from array import array
from dataclasses import dataclass
from math import prod
from typing import Any

from . import _C

float32, int8, int32 = "float32", "int8", "int32"


@dataclass(frozen=True)
class Tensor:
    values: "array[float]"
    shape: tuple[int, ...]

    def sum(self) -> "Tensor":
        return call("sum", self)

    def item(self) -> float:
        (value,) = self.values
        return value

    def flatten(self) -> "Tensor":
        return Tensor(self.values, (len(self.values),))

    def tolist(self) -> list[Any]:
        nested: list[Any] = list(self.values)
        for size in reversed(self.shape[1:]):
            nested = [nested[start : start + size] for start in range(0, len(nested), size)]
        return nested


def tensor(data: list[Any], dtype: str = float32, device: str = "cpu") -> Tensor:
    """Make a tensor. Whatever the type and device, its values are doubles on the host."""
    shape = [len(data)]
    while data and isinstance(data[0], list):
        shape.append(len(data[0]))
        data = [value for row in data for value in row]
    return Tensor(array("d", data), tuple(shape))


def call(operator: str, *tensors: Tensor) -> Tensor:
    """Run an operator of the DLLs, which see each tensor as a matrix."""
    matrices = [
        (prod(operand.shape[:-1]), operand.shape[-1], operand.values.tobytes()) for operand in tensors
    ]
    rows, columns, data = _C.call(operator, matrices)
    return Tensor(array("d", data), (rows, columns))
