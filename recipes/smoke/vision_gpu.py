"""Runs a kernel of torchvision on each card that the wheel is for, in the way of `torch_gpu.py`."""

import sys
from pathlib import Path
from typing import Any

import torch
from torchvision.ops import nms


def suppress_overlaps(device: str) -> tuple[Any, Any]:
    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
    scores = torch.tensor([0.8, 0.9, 0.7])
    return nms(boxes.to(device), scores.to(device), 0.5), torch.tensor([1, 2])


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent))
    sys.dont_write_bytecode = True
    import torch_gpu

    sys.exit(torch_gpu.main(sys.argv[1:], {"nms": suppress_overlaps}))
