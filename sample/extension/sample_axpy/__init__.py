"""Adds one operator to the sample's torch. Loading the DLL registers it."""

import ctypes
from pathlib import Path

import torch

ctypes.CDLL(str(Path(__file__).with_name("axpy.dll")))


def axpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return `a * x + y`, for two tensors of one shape."""
    if x.shape != y.shape:
        raise ValueError(f"The shapes {x.shape} and {y.shape} differ.")
    return torch.call("sample_axpy::axpy", torch.tensor([a]), x, y)
