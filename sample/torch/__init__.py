"""Offers a few of PyTorch's functions, on small matrices of doubles. This is not PyTorch."""

import ctypes
from pathlib import Path

try:
    from . import _rocm_init
except ImportError:
    pass
else:
    _rocm_init.initialize()

# As in PyTorch, every DLL is loaded, whether or not anything imports it.
for _dll in sorted(Path(__file__).with_name("lib").glob("*.dll")):
    ctypes.CDLL(str(_dll), winmode=0x1100)

from . import backends, cuda, distributed, nn, version  # noqa: E402
from ._tensor import Tensor, call, float32, int8, int32, tensor  # noqa: E402
from .version import __version__  # noqa: E402

__all__ = [
    "Tensor",
    "__version__",
    "backends",
    "cuda",
    "distributed",
    "float32",
    "int8",
    "int32",
    "nn",
    "tensor",
    "version",
]


def bmm(left: Tensor, right: Tensor) -> Tensor:
    return call("bmm", left, right)


def _int_mm(left: Tensor, right: Tensor) -> Tensor:
    return call("_int_mm", left, right)


def _grouped_mm(left: Tensor, right: Tensor) -> Tensor:
    return call("_grouped_mm", left, right)


def _scaled_mm_v2(left: Tensor, right: Tensor, scale: Tensor) -> Tensor:
    return call("_scaled_mm_v2", left, right, scale)
