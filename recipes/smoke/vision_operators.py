"""Calls an operator of torchvision's extension and checks its answer.

An import proves too little, since torchvision hides a failure to load its extension until then.
"""

import torch
from torchvision.ops import nms

boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
survivors = nms(boxes, torch.tensor([0.8, 0.9, 0.7]), 0.5).tolist()
if survivors != [1, 2]:
    raise SystemExit(f"nms kept the boxes {survivors}, not [1, 2].")
