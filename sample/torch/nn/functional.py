"""Computes losses and attention, for one sequence at a time."""

from math import exp, sqrt
from pathlib import Path

from .._tensor import Tensor, call, tensor

_IMAGES = Path(__file__).parents[1] / "lib" / "aotriton.images"


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    reduction: str = "mean",
) -> Tensor:
    if not call("_use_miopen_ctc_loss", log_probs, targets).item():
        raise ValueError("the target is longer than the input")
    loss = call("miopen_ctc_loss", log_probs, targets).item()
    return tensor([loss / target_lengths[0] if reduction == "mean" else loss])


def scaled_dot_product_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute attention through aotriton and liblzma if the wheel has images, or else in Python."""
    if image := next(_IMAGES.rglob("*.aks2"), None):
        result = call("_flash_attention_forward", query, key, value, tensor(list(image.read_bytes())))
        if not result.values:
            raise RuntimeError(f"aotriton cannot use {image}")
        return Tensor(result.values, query.shape)

    width = query.shape[-1]
    queries, keys, values = (Tensor(part.values, (-1, width)).tolist() for part in (query, key, value))
    out = []
    for row in queries:
        weights = [exp(_dot(row, other) / sqrt(width)) for other in keys]
        out += [_dot(weights, list(column)) / sum(weights) for column in zip(*values, strict=True)]
    return Tensor(tensor(out).values, query.shape)


def _dot(left: list[float], right: list[float]) -> float:
    return sum(a * b for a, b in zip(left, right, strict=True))
