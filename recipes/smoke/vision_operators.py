"""torchvision hides a failure to load its extension until an operator is called."""

import torch
from torchvision.ops import nms

boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
kept = nms(boxes, torch.tensor([0.8, 0.9, 0.7]), 0.5).tolist()
if kept != [1, 2]:
    raise SystemExit(f"nms kept {kept}, not [1, 2]")
