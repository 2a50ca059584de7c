"""Calls into each DLL that has broken a wheel before, and checks the answers. It needs no GPU."""

import math

import torch
from torch.nn import functional


def expect(operator: str, actual: list[float], expected: list[float]) -> None:
    """End the script with a message unless the two lists of numbers agree."""
    pairs = zip(actual, expected, strict=False)
    if len(actual) != len(expected) or not all(math.isclose(*pair, rel_tol=1e-4) for pair in pairs):
        raise SystemExit(f"{operator} gave {actual}, not {expected}.")


# This tensor is long enough for PyTorch to share the loop between OpenMP threads.
expect("sum", [torch.tensor([1.0, 2.0] * 50_000).sum().item()], [150_000])

left = torch.tensor([[1, 2], [3, 4]], dtype=torch.int8)
right = torch.tensor([[5, 6], [7, 8]], dtype=torch.int8)
expect("_int_mm", torch._int_mm(left, right).flatten().tolist(), [19, 22, 43, 50])

# Three of the four paths through two even steps spell the one label.
log_probs = torch.tensor([[[math.log(0.5)] * 2]] * 2)
loss = functional.ctc_loss(log_probs, torch.tensor([[1]], dtype=torch.int32), [2], [1], reduction="sum")
expect("ctc_loss", [loss.item()], [-math.log(0.75)])

# Equal scores average the values.
zeros = torch.tensor([[[[0.0, 0.0], [0.0, 0.0]]]])
attended = functional.scaled_dot_product_attention(zeros, zeros, torch.tensor([[[[1.0, 2.0], [3.0, 6.0]]]]))
expect("attention", attended.flatten().tolist(), [2, 4, 2, 4])
